"""What can happen to a file of the compiler cache. Each function also gets another such file."""


def cache_files(folder):
    """ccache's entries and the lists of inputs."""
    return sorted(path for path in folder.rglob("*") if path.is_file() and len(path.name) > 24)


def flip_a_bit(file, other, random):
    if data := bytearray(file.read_bytes()):
        data[random.randrange(len(data))] ^= 1 << random.randrange(8)
        file.write_bytes(data)


def truncate(file, other, random):
    file.write_bytes(file.read_bytes()[: random.randrange(file.stat().st_size or 1)])


def empty(file, other, random):
    file.write_bytes(b"")


def overwrite_with_noise(file, other, random):
    file.write_bytes(random.randbytes(file.stat().st_size))


def swap(file, other, random):
    first, second = file.read_bytes(), other.read_bytes()
    file.write_bytes(second)
    other.write_bytes(first)


DAMAGES = [flip_a_bit, truncate, empty, overwrite_with_noise, swap]
