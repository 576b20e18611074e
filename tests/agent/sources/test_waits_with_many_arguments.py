"""The wrapped functions of libc with more arguments than fit in registers still get them all."""


def test_reverse_look_ups(python, trace):
    source = """
    import socket
    print(socket.getnameinfo(("127.0.0.1", 80), socket.NI_NUMERICHOST | socket.NI_NUMERICSERV))
    print(socket.gethostbyaddr("127.0.0.1")[2])
    """
    assert trace(python, source).stdout == "('127.0.0.1', '80')\n['127.0.0.1']\n"
