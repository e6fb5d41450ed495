#include "check/screen.h"

#include "check/report.h"

#include <sys/param.h>

bool screen_suits(const struct subject *top)
{
    /* An ACL can nearly always take a need away, and `sqlite` depends on the name. */
    const struct check_request *request = top->request;
    return top->overhaul == NULL && request_is_about_access(request) &&
           !request_asks(request, ASK_NEED) && !request_names_need(request, NEED_SQLITE);
}

static bool is_same_kind(const struct node *a, const struct node *b)
{
    return a->mode == b->mode && a->uid == b->uid && a->gid == b->gid &&
           (a->links > 1) == (b->links > 1) && a->immutable == b->immutable &&
           a->append_only == b->append_only;
}

/* With an ACL and a content that cannot be read, only an answer that depends on neither is ok. */
static bool passes_unread(struct subject subject, const struct node *node)
{
    struct walk walk = *subject.walk;
    char *path = walk.target.path;
    walk.target = *walk_directory(&walk);
    walk.target.path = path;
    walk.target.node = *node;
    walk.target.acl = (struct acl){.unreadable = true};
    walk.end = WALK_FOUND;
    walk.errnum = 0;
    walk.fd = -1;
    subject.walk = subject.entry = &walk;
    return subject_passes(&subject);
}

bool screen_passes(struct screen *screen, const struct subject *subject,
                   const struct listed *listed)
{
    const struct node *node = &listed->node;
    if (!S_ISREG(node->mode) || node->mount_id == 0 ||
        node->mount_id != walk_directory(subject->walk)->node.mount_id)
        return false;
    for (size_t i = 0; i < MIN(screen->count, COUNT_OF(screen->kinds)); i++)
        if (is_same_kind(&screen->kinds[i].node, node))
            return screen->kinds[i].passes;
    struct screened *kind = &screen->kinds[screen->count++ % COUNT_OF(screen->kinds)];
    *kind = (struct screened){*node, passes_unread(*subject, node)};
    return kind->passes;
}
