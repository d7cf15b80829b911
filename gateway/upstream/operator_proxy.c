#include "gateway/upstream/operator_proxy.h"

#include "lib/text.h"

static struct proxy_settings settings;

int operator_proxy_init(struct error *err)
{
    return proxy_settings_read(&settings, err);
}

const struct proxy *operator_proxy(void)
{
    return settings.proxy.protocol == PROXY_NONE ? NULL : &settings.proxy;
}

const struct proxy *operator_proxy_for(const struct endpoint *target)
{
    for (size_t i = 0; i < settings.excepted_names.count; i++) {
        const char *name = settings.excepted_names.items[i];

        if (text_equal(target->name.text, name) || domain_is_under(target->name.text, name))
            return NULL;
    }
    for (int i = 0; target->address && i < settings.excepted_ranges.count; i++)
        if (cidr_contains(settings.excepted_ranges.items[i], target->address))
            return NULL;
    return operator_proxy();
}
