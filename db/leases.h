/* The table `leases`, which holds each node's right to run VMs. */
#pragma once

#include "db/results.h"
#include "schemas/codec/record.h"

/* Rows */

struct lease_renewal {
    const char *node_id;
    const struct lease_request *request;
    int64_t time_us;   /* of the request, by the node's clock */
    int64_t length_ms; /* 0 if the lease never expires */
};

DB_ROW(renewed_lease_row,
    DB_TEXT(tenure)
    DB_BOOL(is_closed) /* the node is given no sandboxes, for whatever reason */
    DB_BOOL(has_left)); /* it has been leaving for so long that no placement can still choose it */

DB_ROW(claimed_lease_row,
    DB_BOOL(host_may_have_it)
    DB_BOOL(request_is_newest)
    DB_BOOL(was_unavailable)); /* lost, leaving or unhealthy, but not closed by an operator */

/* Reads */

int db_lease_is_lost(struct db *transaction, const char *node_id, bool *is_lost, struct error *err)
    MUST_CHECK;

/* Writes */

/*
 * Extends a lease in which nothing else changes; otherwise `*lease` is NULL. The commit does not
 * wait for the disk. That is safe because no node is declared lost soon after the database
 * restarts.
 */
int db_lease_renew(const struct lease_renewal *renewal, struct renewed_lease_row **lease,
                   struct error *err) MUST_CHECK;
/*
 * Inserts the lease or locks it, and gives one row. Another host may take over a node's name once
 * that node is silent and has no sandboxes.
 */
int db_lease_claim(struct db *transaction, const struct lease_renewal *renewal,
                   const char *new_tenure, struct claimed_lease_row **lease, struct error *err)
    MUST_CHECK;
/* Records the request's host, fault and intent to leave. A different host gets `new_tenure`. */
void db_lease_accept(struct db *transaction, const struct lease_renewal *renewal,
                     const char *new_tenure);
/*
 * Marks as lost the leases that expired more than `margin_ms` ago, and lists their nodes. That
 * needs evidence that the node's requests could have arrived: another host has asked for its name,
 * or another node has kept its lease throughout. Otherwise its sandboxes have nowhere to go, so
 * nothing is lost by waiting ten minutes more.
 */
int db_lease_mark_expired_as_lost(int64_t length_ms, int64_t margin_ms, const char *new_tenure,
                                  struct id_value_row **nodes, struct error *err) MUST_CHECK;
