#include "db/e2b_token_holders.h"

#define SELECT_HOLDERS \
    "SELECT sandbox_id, org_id, key_hash FROM e2b_token_holders" \
    " JOIN sandboxes s ON s.id = sandbox_id WHERE key_is_valid(key_hash)"

int db_e2b_token_holder_list(const char *sandbox_id, struct token_holder_row **rows,
                             struct error *err)
{
    return db_query(NULL, token_holder_row, rows, err, SELECT_HOLDERS " AND sandbox_id = $1",
                    sandbox_id);
}

/* The best plan depends on the limit, so this is planned each time. */
int db_e2b_token_holder_list_newest(int64_t limit, struct token_holder_row **rows,
                                    struct error *err)
{
    return db_search(token_holder_row, rows, err,
                     SELECT_HOLDERS " AND s.state <> 'deleted' ORDER BY sandbox_id DESC LIMIT $1",
                     DECIMAL(limit));
}

int db_e2b_token_holder_insert(const char *sandbox_id, const char *key_hash, struct error *err)
{
    return db_execute(NULL, err,
                      "INSERT INTO e2b_token_holders VALUES ($1, $2) ON CONFLICT DO NOTHING",
                      sandbox_id, key_hash);
}
