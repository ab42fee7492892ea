"""Network by allow-list: an HTTP and HTTPS proxy on the host, reached through the sandbox's byte stream."""
