#include "db/scheduler/template_tags.h"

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
