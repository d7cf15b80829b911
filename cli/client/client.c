#include "cli/client/client.h"

#include <curl/curl.h>
#include <string.h>

#include "cli/client/profile.h"
#include "cli/client/progress.h"
#include "lib/alloc.h"
#include "lib/digest.h"

volatile sig_atomic_t client_caught_signal;
static volatile sig_atomic_t caught_second_signal;
static _Thread_local volatile sig_atomic_t *thread_canceled;

static void on_signal(int number)
{
    caught_second_signal = client_caught_signal != 0;
    client_caught_signal = number;
}

void client_catch_signals(void)
{
    const struct sigaction action = {.sa_handler = on_signal};

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
}

void client_set_thread_cancel_flag(volatile sig_atomic_t *canceled)
{
    thread_canceled = canceled;
}

volatile sig_atomic_t *client_second_signal_flag(void)
{
    return thread_canceled ?: &caught_second_signal;
}

static const char *find_detail(const json_t *error, const char *key)
{
    const json_t *detail;
    size_t index;

    json_array_foreach (json_object_get(error, "details"), index, detail)
        if (text_equal(json_get_text(detail, "key"), key))
            return json_get_text(detail, "value");
    return NULL;
}

/* The API does not know the command line, so its errors cannot name the command that helps. */
static const char *advise(const json_t *error)
{
    const char *message = json_get_text(error, "message") ?: "";
    const char *wake_request = find_detail(error, "wake");

    if (wake_request)
        return strstr(wake_request, ":start") ? "; boot it with berth start"
                                              : "; resume it with berth wake";
    if (text_after(message, "template: there is no template"))
        return "; see berth template ls";
    if (text_equal(message, "the API key is not valid"))
        return "; check BERTH_TOKEN, or run berth login again";
    return NULL;
}

static int send_with(int (*send)(const struct api_server *, struct api_request, struct error *),
                     struct api_request request, struct error *err)
{
    const struct profile *profile;

    if (profile_load(&profile, err) < 0) {
        json_decref(request.body);
        return failed(err);
    }

    struct api_server server = {profile->url, profile->token, .advise = advise,
                                .interrupted = thread_canceled ?: &client_caught_signal,
                                .on_bytes_moved = progress_add_bytes};
    if (profile->state)
        server.connect_hint = "; start the stack with sudo berth up --detach";

    /* A stream or a download may be printing. */
    SHOW_PROGRESS(request.on_event || request.download ? NULL : "Waiting for Berth");
    return send(&server, request, err);
}

int client_call(struct api_request request, struct error *err)
{
    return send_with(api_client_send, request, err);
}

int client_run_operation(struct api_request request, struct error *err)
{
    return send_with(api_client_run_operation, request, err);
}

int client_call_on(const char *method, const char *collection, const char *name, json_t *body,
                   struct error *err)
{
    AUTO_FREE char *escaped = client_escape(name);

    return client_call((struct api_request){method, API_PATH("%s/%s", collection, escaped), body},
                       err);
}

int client_list(const char *path, json_t **items, struct error *err)
{
    json_auto_t *page = NULL;
    const char *cursor = "";

    json_decref(*items);
    *items = json_array();
    do {
        TRY(client_call((struct api_request){"GET",
                                             API_PATH("%s%climit=1000&cursor=%s", path,
                                                      strchr(path, '?') ? '&' : '?', cursor),
                                             .reply = &page},
                        err));
        json_array_extend(*items, json_object_get(page, "data"));
    } while ((cursor = json_get_text(page, "next_cursor")));
    return 0;
}

bool client_can_retry(int result)
{
    return result == -ENOTCONN || result == -EAGAIN;
}

char *client_escape(const char *text)
{
    char *escaped = check_allocation(curl_easy_escape(NULL, text, 0));
    char *copy = xstrdup(escaped);

    curl_free(escaped);
    return copy;
}

void client_set_bytes(json_t *object, const char *name, const char *text)
{
    AUTO_FREE char *base64_name = xasprintf("%s_base64", name);

    if (text && json_object_set_new(object, name, json_string(text)) < 0)
        json_object_set_new(object, base64_name, json_text_base64(text));
}

char *client_get_bytes(const json_t *item, const char *name)
{
    AUTO_FREE char *raw_name = xasprintf("%s_base64", name);
    const char *encoded = json_get_text(item, raw_name);
    struct buffer text = {0};

    if (!encoded || !base64_decode(&text, encoded, strlen(encoded)))
        buffer_printf(&text, "%s", json_get_text(item, name) ?: "");
    return buffer_take_text(&text);
}

char *client_get_path(const json_t *item)
{
    return client_get_bytes(item, "path");
}

json_t *json_text_base64(const char *text)
{
    return json_base64((struct bytes){text, strlen(text)});
}
