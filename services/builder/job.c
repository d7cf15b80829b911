#include "services/builder/job.h"

#include "common/security/build_token.h"
#include "lib/alloc.h"
#include "lib/service/settings.h"

void job_done(struct job *job)
{
    json_decref(job->description);
    json_decref(job->defaults);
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
