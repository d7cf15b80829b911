/*
 * What an upstream proxy answers, and the URL that names it.
 * Covers gateway/upstream/tunnel.c common/network/proxy.c
 */
#include "gateway/upstream/tunnel.h"

#include "lib/service/settings.h"
#include "tests/fuzz/harness/fuzz.h"

static struct proxy_settings settings;

void fuzz_set_up(void)
{
    SEED("http://user:p%40ss@proxy.test:3128@@.a.test,10.0.0.0/8@@HTTP/1.1 200 OK\r\n\r\nSSH-2.0");
    SEED("HTTPS://192.0.2.1/@@@@HTTP/1.0 407 No\nContent-Length: 2\n\nno");
    SEED("socks5://user:pass@proxy.test@@@@\5\2\1\0\5\0\0\3\2ab\0\1SSH-2.0");
    SEED("socks5://proxy.test:1@@*.b.test@@\5\0\5\2\0\1abcd\0\1");
}

static void transcribe(struct stream *stream, struct buffer *transcript)
{
    struct error err;

    if (tunnel_open(stream, &settings.proxy, &(struct endpoint){{"a.test"}, 1, 443}, &err) < 0) {
        assert(*err.message);
        return;
    }
    /* The rest is the target's. */
    while (stream_read_more(stream, &err) == 0)
        continue;
    buffer_printf(transcript, "open:");
    buffer_append(transcript, stream->input.data, stream->input.length);
}

void fuzz(struct bytes input)
{
    AUTO_FREE char *url = text_of(take_until(&input, "@@"));
    AUTO_FREE char *exceptions = text_of(take_until(&input, "@@"));
    struct error err;

    setting_override(SETTING_EGRESS_PROXY, url);
    setting_override(SETTING_EGRESS_PROXY_EXCEPT, exceptions);
    setting_override(SETTING_EGRESS_PROXY_TARGET, input.length % 2 ? "name" : "address");
    settings = (struct proxy_settings){0};
    if (proxy_settings_read(&settings, &err) == 0 && *url) {
        assert(settings.proxy.endpoint.port > 0);
        assert_splitting_changes_nothing(input, transcribe);
    }
    proxy_settings_done(&settings);
}
