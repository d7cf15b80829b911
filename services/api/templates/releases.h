/* Changes an organization's own templates: moves and removes tags, and deletes releases. */
#pragma once

#include "db/template_releases.h"
#include "services/api/http/input.h"

/* The routes. */
int template_delete(struct request *request, struct error *err);
int template_tag_put(struct request *request, struct error *err);
int template_tag_delete(struct request *request, struct error *err);

/* Refuses the field unless `name` is valid for a new template or tag. */
int template_check_name(struct request *request, const char *field, const char *name,
                        struct error *err) MUST_CHECK;
/* The same for a field that is an array of tags. */
int template_check_tags(const struct input *input, const char *name, struct error *err) MUST_CHECK;
/* Refuses unless the template exists, and is the organization's own. */
int template_check_owner(struct request *request, const char *template, struct error *err)
    MUST_CHECK;
/* Refuses unless the organization has room for these tags, or for the default one if there are
 * none. */
int template_check_tag_quota(struct request *request, const char *template, const json_t *tags,
                             struct error *err) MUST_CHECK;

/* Points tags to a release from template_resolve. `tags` is an array that has been checked. */
int release_tag(struct request *request, const struct release_row *release, const json_t *tags,
                struct error *err) MUST_CHECK;
/* Removes tags. Refuses if the template has none of them. */
int release_untag(struct request *request, const char *template, const json_t *tags,
                  struct error *err) MUST_CHECK;
/* Deletes a template with all its releases, and cancels its builds. Its sandboxes keep running. */
int template_remove(struct request *request, const char *template, struct error *err) MUST_CHECK;
