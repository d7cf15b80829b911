/*
 * Translates a Dockerfile, and checks that a Windows copy of it gives the same recipe.
 * Covers cli/templates/dockerfile/parser.c common/dockerfile_words.c cli/client/text_file.c
 */
#include <sys/mman.h>

#include "cli/client/client.h"
#include "cli/templates/dockerfile/dockerfile.h"
#include "common/variables.h"
#include "tests/fuzz/harness/fuzz.h"

int client_call(struct api_request request UNUSED, struct error *err)
{
    return fail(err, ENOENT, "no such template");
}

int build_context_upload_file(const char *path, struct digest *hash, struct error *err UNUSED)
{
    *hash = digest_of_text(path);
    return 0;
}

int build_context_upload(const struct file_tree *context UNUSED,
                         const struct file_selection *selection, struct digest *hash,
                         struct error *err)
{
    return build_context_upload_file(selection->patterns->items[0], hash, err);
}

void fuzz_set_up(void)
{
    SEED("ARG V=1\nFROM --platform=linux a.test/b:${V:-2} AS c\nARG V\nENV A=\"x y\" B='$V' \\\n"
         "# a comment\n  C=${A:+\\$z}\nENV D e f\nWORKDIR /$A\nUSER 1:2\nEXPOSE 80\n");
    SEED("FROM base\nRUN --mount=type=cache,target=/c true\nRUN <<END\na\nEND\n"
         "RUN cat <<-'A' <<B\n\ta\n\tA\nB\nSHELL [\"bash\", \"-c\"]\nENTRYPOINT [\"a\"]\nCMD b\n");
    SEED("# escape=`\nfrom oci-archive:a.tar\nCOPY --chown=a --chmod=755 a$B `\n c\n"
         "ADD [\"a b\", \"c\"]\nHEALTHCHECK --retries=1 CMD true\nHEALTHCHECK NONE\n\x1a");
    SEED("FROM a AS b\nARG A=abc B=${A#a*}${A%%?}${A//b/c}${A:?x}${A+y}\nONBUILD COPY . .\n"
         "FROM b\nCOPY --from=0 --parents a/./b c\nCOPY --from=x/y <<A a b/\n$A\nA\nLABEL a=b\n");
    SEED("FROM a\nADD --keep-git-dir https://a.test/b.git#c:d http://a.test/e /\n"
         "RUN --mount=from=b,dst=/a,rw --mount=type=secret,id=a,env=A,mode=0400 --network=none "
         "--mount=type=tmpfs,target=t,size=1m --mount=type=ssh --mount=target=. <<A\n#!/a\nA\n");
    SEED("\xff\xfe"
         "F\0R\0O\0M\0 \0a\0");
    SEED("FROM a\nRUN caf\xe9");
}

/* Returns the recipe as text, or else the error message. The caller frees it. */
static char *translate(struct bytes content)
{
    AUTO_CLOSE int file = memfd_create("Dockerfile", MFD_CLOEXEC);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", file);
    json_auto_t *recipe = json_object();
    json_auto_t *given = json_pack("{s:s,s:s}", "a", "YQ==", "http_proxy", "b");
    json_auto_t *triggers = json_pack("{s:[s,s]}", "a", "COPY $A .", "RUN <<A\na\nA");
    AUTO_OWNING_LIST struct list notes = {0};
    struct dockerfile_options options = {path, &(struct file_tree){"."}, given, given,
                                         .triggers = triggers};
    json_t *step;
    size_t index;
    struct error err;

    assert(write(file, content.data, content.length) >= 0);
    if (dockerfile_translate(&options, recipe, &notes, &err) < 0) {
        assert(text_after(err.message, path));
        return xstrdup(err.message);
    }
    assert(json_object_size(json_object_get(recipe, "from")) >= 1);
    json_array_foreach (json_object_get(recipe, "steps"), index, step)
        assert(json_get_text(step, "type") && json_get_text(step, "label"));
    return json_serialize(recipe);
}

void fuzz(struct bytes input)
{
    AUTO_FREE char *recipe = translate(input);
    AUTO_FREE char *text = text_of(input);
    AUTO_FREE char *expanded = expand_variables(text, NULL);
    AUTO_BUFFER struct buffer windows_file = {0};

    assert(strlen(expanded) <= strlen(text));
    if (strlen(text) < input.length || !text_is_ascii(text) || strchr(text, '\r'))
        return;
    buffer_printf(&windows_file, "\uFEFF");
    for (const char *at = text; *at; at++)
        buffer_append(&windows_file, *at == '\n' ? "\r\n" : at, 1 + (*at == '\n'));

    AUTO_FREE char *windows_recipe = translate(buffer_bytes(&windows_file));
    assert(text_equal(recipe, windows_recipe));
}
