#include "db/template_tags.h"

#include "lib/alloc.h"

int db_template_tag_exists_built_in(const char *name, bool *exists, struct error *err)
{
    return db_exists(NULL, exists, err, "SELECT FROM template_tags WHERE org_id = '' AND name = $1",
                     name);
}

int db_template_tag_count(const char *org_id, const char *except_reference, int64_t *count,
                          struct error *err)
{
    return db_query_integer(count, err,
                            "SELECT count(*) AS number FROM template_tags"
                            " WHERE org_id = $1 AND name || ':' || tag IS DISTINCT FROM $2",
                            org_id, except_reference);
}

int db_template_tag_set(const char *org_id, const char *name, const json_t *tags,
                        const char *digest, struct error *err)
{
    AUTO_FREE char *text = json_serialize(tags);

    return db_execute(
        NULL, err,
        "INSERT INTO template_tags (org_id, name, tag, digest)"
        "  SELECT DISTINCT $1, $2, jsonb_array_elements_text($3), $4"
        " ON CONFLICT (org_id, name, tag) DO UPDATE SET digest = $4, tagged_at = now()",
        org_id, name, text, digest);
}

int db_template_tag_delete(const char *org_id, const char *name, const json_t *tags, bool *deleted,
                           struct error *err)
{
    AUTO_FREE char *text = json_serialize(tags);

    return db_exists(
        NULL, deleted, err,
        "DELETE FROM template_tags WHERE org_id = $1 AND name = $2 AND $3::jsonb ? tag", org_id,
        name, text);
}

void db_template_tag_set_from_build(struct db *transaction, const char *attempt_id,
                                    const char *digest)
{
    db_defer(transaction,
             "INSERT INTO template_tags (org_id, name, tag, digest)"
             "  SELECT DISTINCT org_id, template, jsonb_array_elements_text(tags), $2"
             "  FROM builds WHERE attempt_id = $1"
             " ON CONFLICT (org_id, name, tag) DO UPDATE SET digest = $2, tagged_at = now()",
             attempt_id, digest);
}
