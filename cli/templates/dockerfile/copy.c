#include "cli/templates/dockerfile/copy.h"

#include <string.h>

#include "common/dockerfile_words.h"
#include "lib/alloc.h"
#include "lib/text.h"

#define SHA256_DIGITS 64

static bool has_flag(const struct stage *stage, const char *name)
{
    return text_equal(instruction_flag(stage->instruction, name), "true");
}

static bool is_add(const struct stage *stage)
{
    return text_equal(stage->instruction->keyword, "ADD");
}

static size_t source_count(const struct stage *stage)
{
    return json_array_size(stage->instruction->words) - 1;
}

/* Gives NULL if the flag is absent or empty. */
static int expand_flag(struct stage *stage, const char *name, char **value, struct error *err)
{
    TRY(stage_expand_now(stage, instruction_flag(stage->instruction, name) ?: "", value, err));
    if (!**value)
        free(TAKE(*value));
    return 0;
}

static bool is_mode(const char *mode)
{
    if (text_made_of(mode, DIGITS, SIZE_MAX))
        return text_made_of(mode, "01234567", 8) && strtol(mode, NULL, 8) <= 07777;
    return text_made_of(mode, "ugoa+-=rwxXst,", 64) && strpbrk(mode, "+-=");
}

/* Takes `input`. */
static int add_step(struct stage *stage, json_t *input, bool unpacks, struct error *err)
{
    json_auto_t *owned = input;
    const char *destination = instruction_word(stage->instruction, source_count(stage));
    const char *owner = instruction_flag(stage->instruction, "chown");
    json_t *excluded = json_object_get(stage->instruction->flags, "exclude");
    AUTO_FREE char *mode = NULL;

    TRY(stage_check_word(stage, destination, NULL, err));
    TRY(stage_check_word(stage, owner ?: "", NULL, err));
    TRY(expand_flag(stage, "chmod", &mode, err));
    if (mode && !is_mode(mode))
        return fail(err, EINVAL, "--chmod must be such as 755 or u+x");
    if (instruction_flag(stage->instruction, "unpack"))
        unpacks = has_flag(stage, "unpack");
    /* Local files are left out of their context. */
    if (excluded && !json_object_get(input, "context") && !json_object_get(input, "text"))
        json_object_set(input, "exclude", excluded);
    stage_add_step(stage,
                   json_pack("{s:s,s:O,s:s,s:s*,s:s*,s:b}", "type", "add", "input", owned,
                             "destination", *destination ? destination : ".", "owner",
                             owner && *owner ? owner : NULL, "chmod", mode, "unpack", unpacks));
    return 0;
}

static int add_heredoc(struct stage *stage, const json_t *heredoc, struct error *err)
{
    const char *text = json_get_text(heredoc, "text"), *name = json_get_text(heredoc, "name");
    bool expands = json_is_true(json_object_get(heredoc, "expands"));
    AUTO_FREE char *expanded = NULL;

    if (!*name || strchr(name, '/'))
        return fail(err, EINVAL, "'%s' cannot be the name of a file", name);
    if (expands && heredoc_expand(text, stage->variables, &expanded, err) == -EINVAL)
        return failed(err);
    return add_step(stage,
                    json_pack("{s:s,s:s,s:b}", "text", text, "name", name, "expand", expands),
                    false, err);
}

static bool is_http(const char *source)
{
    return text_after(source, "http://") || text_after(source, "https://");
}

static bool is_ssh(const char *source)
{
    return text_after(source, "git@") || text_after(source, "ssh://");
}

static bool is_git(const char *source)
{
    const char *end = source + strcspn(source, "#?");

    return text_after(source, "git://") || is_ssh(source) ||
           (is_http(source) && text_after(end - strlen(".git"), ".git"));
}

/* The source is URL#REF:DIRECTORY, in which both later parts are optional. */
static int add_repository(struct stage *stage, char *source, const char *checksum,
                          struct error *err)
{
    const char *url = strsep(&source, "#"), *ref = strsep(&source, ":");

    if (is_ssh(url))
        return fail(err, EINVAL, "a build has no SSH keys; fetch %s over HTTPS, with --secret",
                    url);
    if (strchr(url, '?'))
        return fail(err, EINVAL, "a query is not supported; write URL#REF:DIRECTORY");
    if (checksum && !text_made_of(checksum, HEX_DIGITS, SHA256_DIGITS))
        return fail(err, EINVAL, "--checksum must be the hash of a commit");
    return add_step(stage,
                    json_pack("{s:s,s:s*,s:s*,s:s*,s:b}", "git", url, "ref",
                              ref && *ref ? ref : NULL, "directory",
                              source && *source ? source : NULL, "checksum", checksum, "keep_git",
                              has_flag(stage, "keep-git-dir")),
                    false, err);
}

static int add_remote(struct stage *stage, char *source, struct error *err)
{
    AUTO_FREE char *checksum = NULL;

    if (!is_add(stage))
        return fail(err, EINVAL, "only ADD can fetch %s", source);
    TRY(expand_flag(stage, "checksum", &checksum, err));
    if (is_git(source))
        return add_repository(stage, source, checksum, err);

    const char *hash = text_after(checksum, "sha256:");
    if (checksum &&
        (!text_made_of(hash, HEX_DIGITS, SHA256_DIGITS) || strlen(hash) < SHA256_DIGITS))
        return fail(err, EINVAL, "--checksum must be sha256: and %d hex digits", SHA256_DIGITS);
    return add_step(stage, json_pack("{s:s,s:s*}", "url", source, "checksum", hash), false, err);
}

/* Adds one step for the local files in `patterns`, and empties that list. */
static int add_local(struct stage *stage, struct list *patterns, struct error *err)
{
    const json_t *excludes = json_object_get(stage->instruction->flags, "exclude");
    AUTO_LIST struct list excluded = {0};
    struct digest hash;

    if (patterns->count == 0)
        return 0;
    if (instruction_flag(stage->instruction, "checksum"))
        return fail(err, EINVAL, "--checksum is only for a URL or a git repository");
    for (size_t i = 0; i < json_array_size(excludes); i++)
        list_add(&excluded, json_string_value(json_array_get(excludes, i)));

    struct file_selection selection = {patterns, &excluded, has_flag(stage, "parents")};
    TRY(build_context_upload(stage->translation->options->context, &selection, &hash, err));
    if (!*hash.text)
        stage_note(stage, "nothing matches %s", (char *)patterns->items[0]);
    list_done_owning(patterns);
    *patterns = (struct list){0};
    return *hash.text
               ? add_step(stage, json_pack("{s:s}", "context", hash.text), is_add(stage), err)
               : 0;
}

static int add_from_context(struct stage *stage, struct error *err)
{
    AUTO_OWNING_LIST struct list patterns = {0};

    for (size_t i = 0; i < source_count(stage); i++) {
        const char *word = instruction_word(stage->instruction, i);
        AUTO_FREE char *source = NULL;

        if (instruction_heredoc(stage->instruction, word))
            continue;
        TRY(stage_expand_now(stage, word, &source, err));
        if (is_http(source) || is_git(source)) {
            TRY(add_local(stage, &patterns, err));
            TRY(add_remote(stage, source, err));
        } else {
            list_add(&patterns, TAKE(source));
        }
    }
    return add_local(stage, &patterns, err);
}

static int add_from_stage(struct stage *stage, json_t *index, struct error *err)
{
    json_auto_t *paths = json_array();

    for (size_t i = 0; i < source_count(stage); i++) {
        const char *word = instruction_word(stage->instruction, i);

        if (instruction_heredoc(stage->instruction, word))
            continue;
        TRY(stage_check_word(stage, word, NULL, err));
        json_array_append_new(paths, json_text(*word ? word : "."));
    }
    if (json_array_size(paths) == 0)
        return 0;
    return add_step(stage,
                    json_pack("{s:O,s:O,s:b}", "stage", index, "paths", paths, "parents",
                              has_flag(stage, "parents")),
                    false, err);
}

int copy_translate(struct stage *stage, struct error *err)
{
    const struct instruction *instruction = stage->instruction;
    json_t *index = json_object_get(stage->sources, instruction_flag(instruction, "from") ?: "");

    if (text_after(instruction_word(instruction, source_count(stage)), "<<"))
        return fail(err, EINVAL, "the destination cannot be a here-document");
    if (instruction_flag(instruction, "checksum") && source_count(stage) > 1)
        return fail(err, EINVAL, "--checksum needs a single source");
    if (has_flag(stage, "link"))
        stage_note(stage, "--link has no effect, so links in the destination are followed");
    TRY(index ? add_from_stage(stage, index, err) : add_from_context(stage, err));
    for (size_t i = 0; i < json_array_size(instruction->heredocs); i++)
        TRY(add_heredoc(stage, json_array_get(instruction->heredocs, i), err));
    return 0;
}
