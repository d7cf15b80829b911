#include "bus/mailbox.h"

#include "bus/drops.h"

void mailbox_post(struct mailbox *mailbox, struct bus_event *event)
{
    if (mailbox->count == MAILBOX_SIZE) {
        drops_count(DROP_MAILBOX_FULL);
        return;
    }
    mailbox->events[(mailbox->first + mailbox->count++) % MAILBOX_SIZE] = event_ref(event);
    condition_broadcast(&mailbox->arrived);
}

struct bus_event *mailbox_take(struct mailbox *mailbox)
{
    if (mailbox->count == 0)
        return NULL;

    struct bus_event *event = mailbox->events[mailbox->first];
    mailbox->first = (mailbox->first + 1) % MAILBOX_SIZE;
    mailbox->count--;
    return event;
}

void mailbox_done(struct mailbox *mailbox)
{
    while (mailbox->count > 0) {
        AUTO_EVENT struct bus_event *unread = mailbox_take(mailbox);
    }
}
