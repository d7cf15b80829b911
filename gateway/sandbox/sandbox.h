/* The gateway's side of one VM: its policy, the sockets at which its traffic arrives, its flows. */
#pragma once

#include <sys/queue.h>

#include "common/network/policy.h"
#include "lib/async/fiber.h"
#include "lib/id.h"
#include "lib/map.h"
#include "lib/net/socket.h"
#include "schemas/codec/record.h"

enum flow_kind { FLOW_TCP, FLOW_UDP, FLOW_LOOKUP, FLOW_KIND_COUNT };

/* As keeper_divert gives them. */
enum door { DOOR_TCP, DOOR_UDP, DOOR_RAW, DOOR_LINK, DOOR_COUNT };

/* A rate limit. All zeros is full. */
struct allowance {
    int64_t spent_until_ms;
    int64_t refused; /* since it last gave way */
};

/* It outlives its flows, which therefore keep a pointer to it. */
struct sandbox {
    struct id id, org_id;
    int64_t revision;
    int64_t listed_at;       /* when the node last said that it has the VM */
    int64_t confirmed_until; /* when the policy lapses, unless the node confirms it again */

    struct policy *policy; /* set whenever there are doors or flows; replaced across any wait */
    struct passed_fds doors;
    struct fiber *tcp_porter, *udp_porter;

    LIST_HEAD(, flow) flows;
    int flow_counts[FLOW_KIND_COUNT], cut_count;
    struct condition flow_ended;
    struct network_totals totals;
    struct allowance audit_allowed, audit_denied;

    struct map names; /* see names.h */
    struct allowance name_sharing;
    struct map credentials; /* of struct credential, by id */
    struct condition credential_arrived;
};

/* Takes the policy, and returns once it is in force. After a failure nothing gets out. */
int sandbox_open(struct sandbox *sandbox, const char *vm_id, struct policy *policy,
                 struct error *err) MUST_CHECK;
/* Ends every flow, and leaves the VM with no way out. */
void sandbox_close(struct sandbox *sandbox);

/* Whether one more is within the limit: a burst of some hundreds, then twenty a second. */
bool allowance_take(struct allowance *allowance);
