/* Hosts as people write them for `--allow`, and the named lists that stand for several of them. */
#pragma once

#include "common/network/domain.h"
#include "lib/error.h"
#include "lib/json.h"
#include "lib/list.h"

#define ALL_HOSTS "all"
/* As many as a policy can allow. */
#define MAX_LISTED_HOSTS 1024
#define MAX_LIST_NAME_LENGTH 64

enum host_kind { HOST_NONE, HOST_NAMES, HOST_ADDRESSES, HOST_ALL };

struct host_pattern {
    enum host_kind kind;
    struct domain_pattern names; /* for HOST_NAMES */
    struct cidr addresses;       /* for HOST_ADDRESSES */
    int port;                    /* 0 if none is given */
    char text[256];              /* normalized, and without the port */
};

/* Gives a new reference to the array of a list's hosts. Fails with -ENOENT if there is none. */
typedef int host_list_loader(void *context, const char *name, json_t **hosts, struct error *err);

/*
 * Parses `all`, or a name, *.name, address or range with an optional :PORT. Fails with -EILSEQ, and
 * the message quotes the text.
 */
int host_pattern_parse(const char *text, struct host_pattern *pattern, struct error *err)
    MUST_CHECK;
/* Reads a valid rule of a policy, except its ports. An IPv6 rule gives HOST_NONE. */
struct host_pattern host_pattern_of_rule(const json_t *rule);
/* Returns a new rule for a policy. The pattern must not be `all`. */
json_t *host_pattern_to_rule(const struct host_pattern *pattern);
/* Returns whether `outer` matches every host that `inner` does. Ports are ignored. */
bool host_pattern_covers(const struct host_pattern *outer, const struct host_pattern *inner);

/* Fails with -EILSEQ unless `name`, which has no @, may be that of a list. */
int host_list_check_name(const char *name, struct error *err) MUST_CHECK;
/*
 * Adds the normalized form of each pattern in `given` to the owning list `hosts`, and for each
 * @NAME the hosts of that list. Duplicates are left out. Fails with -EILSEQ if the input is at
 * fault, or with the loader's error.
 */
int host_patterns_expand(const char *const *given, host_list_loader *load, void *context,
                         struct list *hosts, struct error *err) MUST_CHECK;
