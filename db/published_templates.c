#include "db/published_templates.h"

int db_published_template_find(const char *public_name, struct published_template_row **row,
                               struct error *err)
{
    return db_query(NULL, published_template_row, row, err,
                    "SELECT org_id, name FROM published_templates WHERE public_name = $1",
                    public_name);
}

/* The lock makes a concurrent delete of the template wait, so that its trigger sees this row. */
int db_published_template_insert(const char *org_id, const char *name, struct error *err)
{
    return db_execute(
        NULL, err,
        "INSERT INTO published_templates"
        " SELECT CASE WHEN o.name ~ '^[A-Za-z0-9._-]{1,100}$' THEN o.name ELSE o.id END"
        "   || '/' || r.name, o.id, r.name"
        "  FROM template_releases r JOIN orgs o ON o.id = r.org_id"
        "  WHERE r.org_id = $1 AND r.name = $2 LIMIT 1 FOR KEY SHARE OF r"
        " ON CONFLICT DO NOTHING",
        org_id, name);
}

int db_published_template_delete(const char *org_id, const char *name, struct error *err)
{
    return db_execute(NULL, err, "DELETE FROM published_templates WHERE org_id = $1 AND name = $2",
                      org_id, name);
}
