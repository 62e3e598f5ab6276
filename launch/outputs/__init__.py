"""Where results go: the terminal, exports, reports and ROS."""
