from workings.sandbox import AsyncSandbox


class Arena(AsyncSandbox):
    pass
