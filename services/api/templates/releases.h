/* Changing an organization's own templates: moving tags, and deleting. */
#pragma once

#include "db/template_releases.h"
#include "services/api/http/input.h"

int template_delete(struct request *request, struct error *err);
int template_tag_put(struct request *request, struct error *err);
int template_tag_delete(struct request *request, struct error *err);

/* Refuses the field unless `name` will do for a new template or tag. */
int template_check_name(struct request *request, const char *field, const char *name,
                        struct error *err) MUST_CHECK;
/* The same for an array of tags. Returns how many there are. */
int template_check_tags(const struct input *input, const char *name, struct error *err) MUST_CHECK;
/* Refuses unless the organization may have those tags too; with none, the default one. */
int template_check_tag_quota(struct request *request, const char *template, const json_t *tags,
                             struct error *err) MUST_CHECK;

/* `release` is from template_resolve, and `tags` an array that has been checked. */
int release_tag(struct request *request, const struct release_row *release, const json_t *tags,
                struct error *err) MUST_CHECK;
/* Refuses if the template has none of them. */
int release_untag(struct request *request, const char *template, const json_t *tags,
                  struct error *err) MUST_CHECK;
/* Deletes a template with all its releases, and cancels its builds. Sandboxes run on. */
int template_remove(struct request *request, const char *template, struct error *err) MUST_CHECK;
