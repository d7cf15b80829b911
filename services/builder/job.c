#include "services/builder/job.h"

#include "lib/alloc.h"
#include "lib/service/settings.h"

void job_done(struct job *job)
{
    json_decref(job->description);
    free(job->triggers);
    json_decref(job->defaults);
    json_decref(job->arguments);
    if (job->source)
        job_done(job->source);
    free(job->source);
}

char job_escape(const struct job *job)
{
    return *(json_get_text(json_object_get(job->recipe, "dockerfile"), "escape") ?: "");
}

bool job_is_dockerfile(const struct job *job)
{
    return job_escape(job) != 0;
}

const json_t *job_network_policy(const struct job *job)
{
    const json_t *policy = json_object_get(job->recipe, "network_policy");

    return json_is_object(policy) ? policy : NULL;
}

const char *job_user(const struct job *job)
{
    return json_get_text(job->defaults, "user") ?: "";
}

static int call_with_token(int (*send)(const struct api_server *, struct api_request,
                                       struct error *),
                           const struct job *job, struct api_request call, struct error *err)
{
    AUTO_FREE char *token = build_token_new(job->attempt_id);

    return send(&(struct api_server){setting_text(SETTING_URL), token}, call, err);
}

int job_call(struct job *job, struct api_request call, struct error *err)
{
    return call_with_token(api_client_send, job, call, err);
}

int job_run_operation(struct job *job, struct api_request call, struct error *err)
{
    return call_with_token(api_client_run_operation, job, call, err);
}

int job_log(struct job *job, struct error *err, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    return job_call(job,
                    (struct api_request){"POST", "/builder/log",
                                         json_pack("{s:o}", "message", json_text(message))},
                    err);
}
