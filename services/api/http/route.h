/* The types of the API's route tables. A request that matches no table is refused. */
#pragma once

#include "services/api/http/request.h"

/* Values for a route's `json_limit`. */
#define JSON_BODY MIB(2)
/* Enough for 16 MiB in base64 and the other fields. */
#define LARGE_BODY MIB(23)

/* Who may call a route. */
enum access {
    ANYONE,
    MEMBER,     /* with a key of any organization */
    OPERATOR,   /* with an operator's key */
    BUILDER,    /* with the token of a build's attempt */
    ATTACHED,   /* with the attach token of the session in the path */
    ATTACHING,  /* the same, but the token may come later, in a WebSocket frame */
    E2B_ACCESS, /* with a sandbox's access token, which also identifies the sandbox */
    E2B_SIGNED, /* the same, or with a signature derived from that token */
};

/* A table of routes ends with a row of zeros. */
struct route {
    const char *method; /* "*" for any */
    /* A {parameter} extends to the next / or :, and a final * matches any path below. */
    const char *pattern;
    int (*handle)(struct request *request, struct error *err);
    enum access access;
    size_t json_limit; /* the largest JSON body; 0 if the handler reads the body itself */
};

/* A group of routes that share a path prefix and an error format. */
struct surface {
    const char *prefix;
    const struct route *routes;
    /* Returns the body of an error response, as a new reference. */
    json_t *(*describe_failure)(const struct request *request, const struct refusal_info *refusal,
                                const char *message);
    /* Whether the request's host name is one that these routes serve. NULL means all are. */
    bool (*serves)(const struct http *http);
};

/* Defined in routes.c, and ends with a row of zeros. The first matching route is used. */
extern const struct surface surfaces[];
/* Formats the error for a request that matches no route. */
extern const struct surface *const default_surface;
