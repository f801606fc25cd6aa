"""The ASGI app, the middleware, and the one pipeline behind both."""
