"""Damage in the middle of a video file."""

from wild_shared.video.index import index_video


def damage(path, packet):
    """Zero the second half of one packet, and return the path."""
    position, size = index_video(path).packets[["position", "size"]][packet].tolist()
    content = bytearray(path.read_bytes())
    content[position + size // 2 : position + size] = bytes(size - size // 2)
    path.write_bytes(content)
    return path
