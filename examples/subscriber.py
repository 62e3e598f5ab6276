"""Print what is where, from `casa sim --publish`. Needs only pyzmq and msgpack."""

import sys

import msgpack
import zmq

socket = zmq.Context().socket(zmq.SUB)
socket.connect(sys.argv[1] if sys.argv[1:] else "tcp://127.0.0.1:5750")
socket.subscribe("scene")
while True:
    scene = msgpack.unpackb(socket.recv_multipart()[1])
    print(scene["block"], [(s["label"], s["azimuth"]) for s in scene["sources"] if s["active"]], flush=True)
