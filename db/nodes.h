/* The table `nodes`, and the progress of closing, draining and opening a node. */
#pragma once

#include "db/parameters.h"
#include "db/results.h"
#include "db/stores.h"
#include "schemas/codec/record.h"

/* Whether a row of `nodes` has reported lately. */
#define NODE_IS_ALIVE "seen_at > now() - interval '10 seconds'"
/* Why the row `n` of `nodes` cannot start, capture or connect a sandbox; NULL if it can. */
#define NODE_FAULT \
    "coalesce((SELECT fault FROM leases WHERE node_id = n.id)," \
    " CASE WHEN (SELECT " STORE_IS_ALIVE " FROM stores WHERE node_id = n.id) IS NOT true" \
    "  THEN 'its snapshot service does not answer' END)"

/* Rows */

DB_ROW(node_deletion_row, DB_BOOL(deleted));

/* A sandbox that has yet to be suspended or woken, and the latest attempt in this round. */
DB_ROW(drain_sandbox_row,
    DB_TEXT(id)
    DB_TEXT(org_id)
    DB_BOOL(is_attempted)
    DB_BOOL(has_failed)
    DB_TEXT(error));

/* A node's report, with its lists as JSON text. */
struct node_heartbeat {
    const char *node_id;
    const struct node_report *report;
    int64_t time_us; /* by the node's clock */
    const char *machines, *warm, *disk_holds;
};

/* What a node must have to start a VM, and what makes one node better than another. */
struct node_requirements {
    const char *sandbox_id;
    int64_t vcpu, memory_mib;
    const char *vm_kind;          /* a node with a warm VM of this kind is preferred */
    const char *snapshot_id;      /* so is a node that has this snapshot; NULL for a template */
    const char *snapshot_node_id; /* where the snapshot was taken, or NULL */
    const char *required_node_id; /* the only node that has the snapshot, or NULL */
    const char *machine;   /* words that the node must all offer to restore memory, or NULL */
    const char *shortlist; /* node ids, separated by spaces */
};

enum node_search {
    NODE_SEARCH_NO_WAIT,   /* in the shortlist; finds nothing if the best node's row is locked */
    NODE_SEARCH_SHORTLIST, /* in the shortlist */
    NODE_SEARCH_ALL,
};

DB_ROW(chosen_node_row,
    DB_TEXT(sandbox_id)
    DB_TEXT(id)
    DB_TEXT(instance_id)
    DB_INT(free_vcpu)
    DB_INT(free_memory_mib));

/* Whether any open node meets each requirement. */
DB_ROW(open_nodes_summary,
    DB_INT(count)
    DB_BOOL(any_is_large_enough)
    DB_BOOL(any_can_fetch)
    DB_BOOL(any_can_restore)
    DB_TEXT(no_space)); /* set if none of the suitable nodes has disk space */

DB_ROW(unhealthy_node_row,
    DB_TEXT(id)
    DB_TEXT(fault));

/* Reads */

int db_node_list(struct db_page page, struct page_row **rows, struct error *err) MUST_CHECK;
int db_node_find_alive(struct id *id, struct error *err) MUST_CHECK;
/* Lists the sandboxes that are still on the node. */
int db_node_list_sandboxes_to_suspend(const char *id, struct drain_sandbox_row **rows,
                                      struct error *err) MUST_CHECK;
/* Lists the sandboxes that closing the node suspended. */
int db_node_list_sandboxes_to_wake(const char *id, struct drain_sandbox_row **rows,
                                   struct error *err) MUST_CHECK;
/* Adds a row to `requirements`, for db_node_choose. */
void db_node_add_requirements(struct db_records *requirements,
                              const struct node_requirements *need);
/*
 * Chooses and locks a node for each row of requirements that can be met. A node that has the
 * snapshot is best, then one with a warm VM, then the one with the most free memory. Each choice
 * ignores the others, so the caller must check that VMs which share a node fit on it together.
 */
int db_node_choose(struct db *transaction, enum node_search search, struct db_records *requirements,
                   struct chosen_node_row **rows, struct error *err) MUST_CHECK;
/* Locks the nodes in order of id, so that two transactions that do this cannot deadlock. */
void db_node_lock_in_order(struct db *transaction, const char *const *ids);
/* Gives one row, from which the caller can explain why no node was chosen. */
int db_node_summarize_open(struct db *transaction, const struct node_requirements *need,
                           struct open_nodes_summary **summary, struct error *err) MUST_CHECK;
/* Finds a node that is alive and not closed, but has a fault. */
int db_node_find_unhealthy(struct db *transaction, struct unhealthy_node_row **row,
                           struct error *err) MUST_CHECK;

/* Writes */

/*
 * Closes or opens a node. This begins a new round of attempts if it changes the node, or if the
 * last round's operations ended a few seconds ago or more.
 */
int db_node_set_closed(const char *id, bool closed, bool draining, bool *found, struct error *err)
    MUST_CHECK;
/* Deletes the node if it is neither alive nor has sandboxes. Gives a row if the node existed. */
int db_node_delete_if_unused(const char *id, struct node_deletion_row **row, struct error *err)
    MUST_CHECK;
/*
 * Inserts or updates the node. `*recorded` is false if a heartbeat with a later time was recorded
 * in the last five seconds; after that, the node's clock is assumed to have been set back. The
 * commit does not wait for the disk, because the locked row would delay placements meanwhile.
 */
int db_node_record_heartbeat(const struct node_heartbeat *heartbeat, bool *recorded,
                             struct error *err) MUST_CHECK;
/* Deletes the nodes that have no sandboxes and have been silent for a week. */
int db_node_purge_silent(struct error *err) MUST_CHECK;
