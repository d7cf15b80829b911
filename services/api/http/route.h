/*
 * One dispatcher matches, authorises and parses every request. Whatever no table lists is refused.
 */
#pragma once

#include "services/api/http/request.h"

#define JSON_BODY MIB(2)
/* 16 MiB in base64, and room for what goes with them. */
#define LARGE_BODY MIB(23)

enum access {
    ANYONE,
    MEMBER,     /* with a key of any organization */
    OPERATOR,   /* with an operator's key */
    BUILDER,    /* with the token of a build's attempt */
    ATTACHED,   /* with the attach token of the session in the path */
    ATTACHING,  /* the same, but a request with no token may show one later */
    E2B_ACCESS, /* with the access token of a sandbox, which says which one is meant */
    E2B_SIGNED, /* the same, or with a signature made from it */
};

/* A table of these ends with a row of zeros. */
struct route {
    const char *method; /* "*" for any */
    /* A {parameter} runs to the next / or :, and a final * takes any path below. */
    const char *pattern;
    int (*handle)(struct request *request, struct error *err);
    enum access access;
    size_t json_limit; /* 0 if the body is not JSON for the dispatcher to read */
};

/* Routes that share a prefix and a form of error. */
struct surface {
    const char *prefix;
    const struct route *routes;
    /* Returns a new reference. */
    json_t *(*describe_failure)(const struct request *request, const struct refusal_info *refusal,
                                const char *message);
    /* For a surface that serves only some hosts; NULL for all. */
    bool (*serves)(const struct http *http);
};

/* In routes.c; ends with a row of zeros. The first that matches a request takes it. */
extern const struct surface surfaces[];
/* Describes a failure that belongs to no route. */
extern const struct surface *const default_surface;

void router_dispatch(struct http *http);
