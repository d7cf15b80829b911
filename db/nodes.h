/* The table `nodes`, and the progress of closing, draining and opening a node. */
#pragma once

#include "db/results.h"

/* The `cause` of the operations that closing and opening a node start. */
#define NODE_CLOSING_CAUSE "closing"
#define NODE_OPENING_CAUSE "opening"

DB_ROW(node_deletion_row, DB_BOOL(deleted));

/* A sandbox that has yet to be suspended or woken, and the latest attempt in this round. */
DB_ROW(drain_sandbox_row,
    DB_TEXT(id)
    DB_TEXT(org_id)
    DB_BOOL(is_attempted)
    DB_BOOL(has_failed)
    DB_TEXT(error));

/*
 * Closes or opens a node. This begins a new round of attempts if it changes the node, or if the
 * last round's operations ended a few seconds ago or more.
 */
int db_node_set_closed(const char *id, bool closed, bool draining, bool *found, struct error *err)
    MUST_CHECK;
/* Deletes the node if it is neither alive nor has sandboxes. Gives a row if the node existed. */
int db_node_delete_if_unused(const char *id, struct node_deletion_row **row, struct error *err)
    MUST_CHECK;

int db_node_list(struct db_page page, struct page_row **rows, struct error *err) MUST_CHECK;
int db_node_find_alive(struct id *id, struct error *err) MUST_CHECK;
/* Lists the sandboxes that are still on the node. */
int db_node_list_sandboxes_to_suspend(const char *id, struct drain_sandbox_row **rows,
                                      struct error *err) MUST_CHECK;
/* Lists the sandboxes that closing the node suspended. */
int db_node_list_sandboxes_to_wake(const char *id, struct drain_sandbox_row **rows,
                                   struct error *err) MUST_CHECK;
