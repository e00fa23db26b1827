"""How the stand-in for GitHub declares its routes, and ends a request early."""

from tests.support import openapi

R = "/repos/{owner}/{repo}"
ROUTES = []


class Reply(Exception):
    def __init__(self, *reply):
        self.reply = reply


class Failure(Reply):
    def __init__(self, status, message, *errors):
        more = {"errors": errors} if errors else {}
        super().__init__(status, {"message": message, "documentation_url": "", **more})


def route(method, template, status=200):
    def register(handler):
        ROUTES.append((method, template, openapi.pattern_of(template), status, handler))
        return handler

    return register
