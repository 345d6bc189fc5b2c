"""The scripted model, the loopback services it speaks through, and the wire audit."""
