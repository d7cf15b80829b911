#include "gateway/sandbox/synthetic_names.h"

#include "bus/bus.h"
#include "common/network/synthetic_address.h"
#include "lib/alloc.h"
#include "lib/text.h"

/* When the table is full, a new name replaces a random one. */
#define MAX_NAMES 4096
#define REPUBLISH_INTERVAL MINUTES(1)
#define LOAD_TIMEOUT SECONDS(5)

struct entry {
    struct domain name;
    int64_t republish_at; /* name.learned is repeated, because it may have been lost */
};

static struct entry *entry_at(const struct sandbox *sandbox, uint32_t address)
{
    return map_get(&sandbox->names, ipv4_format(address).text);
}

uint32_t synthetic_names_add(struct sandbox *sandbox, const struct domain *name)
{
    struct map *names = &sandbox->names;
    uint32_t address = synthetic_address_of(name->text);
    struct entry *entry = entry_at(sandbox, address);

    if (entry && text_equal(entry->name.text, name->text))
        return address;
    if (names->count == MAX_NAMES) {
        struct id evicted = id_copy(names->entries[arc4random_uniform(MAX_NAMES)].key);

        free(map_remove(names, evicted.text));
    }
    entry = NEW(struct entry);
    entry->name = *name;
    free(map_put(names, ipv4_format(address).text, entry));
    return address;
}

static void publish(const struct sandbox *sandbox, enum event_kind kind, uint32_t address,
                    const char *name)
{
    bus_publish((struct publication){kind,
                                     sandbox->id.text,
                                     {.org_id = sandbox->org_id.text},
                                     MESSAGE(synthetic_name, address, name)});
}

void synthetic_names_persist(struct sandbox *sandbox, const struct domain *name)
{
    uint32_t address = synthetic_address_of(name->text);
    struct entry *entry = entry_at(sandbox, address);

    if (!entry || now_ms() < entry->republish_at || !rate_limit_take(&sandbox->name_event_limit))
        return;
    entry->republish_at = deadline_in(REPUBLISH_INTERVAL);
    publish(sandbox, NAME_LEARNED, address, entry->name.text);
}

bool synthetic_names_find(const struct sandbox *sandbox, uint32_t address, struct domain *name)
{
    const struct entry *entry = entry_at(sandbox, synthetic_address_to_reserved(address));

    if (entry)
        *name = entry->name;
    return entry != NULL;
}

static bool find_in_policy(const struct policy *policy, uint32_t address, struct domain *name)
{
    for (size_t i = 0; i < policy->allow.count; i++) {
        const struct policy_rule *rule = policy->allow.items[i];

        if (rule->kind == RULE_DOMAIN && rule->synthetic_address == address) {
            *name = rule->domain;
            return true;
        }
    }
    return false;
}

static bool find_in_database(struct sandbox *sandbox, uint32_t address, struct domain *name)
{
    AUTO_UNWATCH struct bus_watch *watch = bus_watch(NAME_RECALLED, sandbox->id.text);
    AUTO_EVENT struct bus_event *event = NULL;

    if (!rate_limit_take(&sandbox->name_event_limit))
        return false;
    publish(sandbox, NAME_WANTED, address, NULL);
    for (int64_t deadline = deadline_in(LOAD_TIMEOUT);
         bus_watch_next(watch, deadline, &event) == 0;) {
        const struct synthetic_name *reply = event->body;

        if (reply->address == address)
            return reply->name && domain_parse(reply->name, name);
    }
    return false;
}

bool synthetic_names_load(struct sandbox *sandbox, uint32_t address, struct domain *name)
{
    address = synthetic_address_to_reserved(address);
    if (synthetic_names_find(sandbox, address, name))
        return true;
    if (!find_in_policy(sandbox->policy, address, name) &&
        !find_in_database(sandbox, address, name))
        return false;
    return synthetic_names_add(sandbox, name) == address;
}

void synthetic_names_clear(struct sandbox *sandbox)
{
    struct entry *entry;

    MAP_EACH (&sandbox->names, entry)
        free(entry);
    map_done(&sandbox->names);
}
