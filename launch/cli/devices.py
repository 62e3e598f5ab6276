"""`casa devices`."""

from casa.audio.devices import input_devices


def list_devices() -> None:
    """Print the inputs, with a star before the default."""
    devices = input_devices()
    for each in devices:
        layout = f"{each['max_input_channels']} channel(s), {each['default_samplerate']:.0f} Hz, {each['api']}"
        print(f"{'*' if each['default'] else ' '} {each['name']}  ({layout})")
    if not devices:
        print("no input devices; `casa listen -` reads raw samples from standard input")
