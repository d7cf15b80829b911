#include "services/api/about.h"

#include "bus/bus.h"
#include "lib/embedded.h"
#include "lib/net/ca.h"
#include "lib/postgres/connection.h"

extern const struct embedded_file document_files[];

static int reply_document(struct request *request, const char *name, const char *content_type)
{
    const struct embedded_file *file = document_files;

    while (!text_equal(file->name, name))
        file++;
    return reply_constant(request, content_type, file->data);
}

int about_health(struct request *request, struct error *err UNUSED)
{
    return reply_ok(request);
}

int about_readiness(struct request *request, struct error *err)
{
    TRY(db_check(err));
    return bus_is_connected() ? reply_ok(request)
                              : refuse(request, err, SERVICE_UNAVAILABLE, "the bus is unreachable");
}

int about_llms_txt(struct request *request, struct error *err UNUSED)
{
    return reply_document(request, "api.md", "text/plain; charset=utf-8");
}

int about_ca_certificate(struct request *request, struct error *err UNUSED)
{
    return reply_json(request, 200, json_pack("{s:s}", "certificate", ca_certificate()));
}

int about_openapi(struct request *request, struct error *err UNUSED)
{
    return reply_document(request, "openapi.json", JSON_TYPE);
}
