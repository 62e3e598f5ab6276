<?xml version="1.0"?>
<!-- Starts the ROS 2 node of casa and, if asked, RViz. It waits for a session with a bus.
     docs/ros.md explains the parameters. -->
<launch>
  <arg name="casa" default="casa" description="The command, if it is not on the PATH"/>
  <arg name="host" default="127.0.0.1"/>
  <arg name="bus_port" default="5750"/>
  <arg name="yaw_from" default="joint" description="joint, tf, session or none"/>
  <arg name="joint" default="neck_yaw"/>
  <arg name="head_frame" default="head"/>
  <arg name="base_frame" default="base_link"/>
  <arg name="world_frame" default="odom"/>
  <arg name="neck_topic" default="casa/neck" description="Where the neck's goals go: your controller's input"/>
  <arg name="use_sim_time" default="false"/>
  <arg name="rviz" default="false"/>
  <arg name="fixed_frame" default="$(var head_frame)" description="The frame that RViz holds still"/>

  <executable name="casa_ros" output="screen" respawn="true" respawn_delay="2.0"
    cmd="$(var casa) ros --host $(var host) --bus-port $(var bus_port) --ros-args
      -p yaw_from:=$(var yaw_from) -p joint:=$(var joint) -p head_frame:=$(var head_frame)
      -p base_frame:=$(var base_frame) -p world_frame:=$(var world_frame) -p use_sim_time:=$(var use_sim_time)
      -r casa/neck:=$(var neck_topic)"/>

  <node pkg="rviz2" exec="rviz2" if="$(var rviz)" args="-d $(dirname)/casa.rviz -f $(var fixed_frame)"/>
</launch>
