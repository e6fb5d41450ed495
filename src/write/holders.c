#include "write/holders.h"

#include "base/fd.h"
#include "base/text.h"
#include "fs/open_files.h"
#include "fs/writers.h"
#include "write/warnings.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

enum {
    BASH_SCRIPT_DESCRIPTOR = 255
};

static bool begins_with(const struct target *target, const char *magic)
{
    char start[SELFMAG];
    const size_t length = strlen(magic);
    return fd_read_exactly(target->at.fd, start, length, 0) == 0 &&
           memcmp(start, magic, length) == 0;
}

/* A write in place would crash the programs that have loaded a library, so that gets a new file. */
static bool is_mounted_elsewhere(struct target *target)
{
    AUTO_FREE char *path = location_real_path(&target->at);
    return bind_mounts_include(&target->context->bind_mounts, path, target_node(target)) &&
           !begins_with(target, ELFMAG);
}

static bool shuts_out(const struct plan *plan)
{
    return (plan->found.mode & ~plan->identity.mode & ACCESSPERMS) ||
           plan->found.uid != plan->identity.uid || plan->found.gid != plan->identity.gid;
}

bool holders_survey(struct update *update)
{
    struct target *target = &update->target;
    const struct write_request *request = target->request;
    struct obstacles *obstacles = &update->plan.obstacles;
    if (request->strategy == STRATEGY_INPLACE)
        return true;

    const struct writer writer = target->at.readable && !target->at.can.delegations
                                     ? writer_of(target->at.fd, target_node(target))
                                     : (struct writer){0};
    if (writer.how == WRITING_ANYWHERE && request->strategy != STRATEGY_RENAME) {
        AUTO_FREE char *who = process_label(writer.pid);
        error_set(&target->error, ERROR_IN_USE, 0,
                  "refused: %s has it open for writing, and its writes would be lost or mixed in",
                  who);
        error_hint(&target->error, "stop that process first; --strategy=inplace writes under it, "
                                   "and --strategy=rename leaves it the old file");
        return false;
    }
    obstacles->in_use = writer.how != WRITING_NONE;
    const bool would_rename =
        choice_renames(choose_strategy(request->strategy, request->append, *obstacles));
    obstacles->mounted = !obstacles->mountpoint && (would_rename || shuts_out(&update->plan)) &&
                         is_mounted_elsewhere(target);
    return true;
}

/* bash keeps its script at 255; dash, BusyBox and ksh at 10; zsh at 10 or 11. */
static void list_scripts(struct running_scripts *scripts)
{
    static const int numbers[] = {BASH_SCRIPT_DESCRIPTOR, 10, 11};
    AUTO(pid_list_release) struct pid_list all = process_list_all();
    for (size_t i = 0; i < all.count; i++) {
        AUTO_CLOSE int proc = process_open(all.pids[i]);
        AUTO_FREE char *program = process_program(proc);
        for (size_t j = 0; j < COUNT_OF(numbers) && program_is_shell(program); j++) {
            struct running_script script = {.pid = all.pids[i], .number = numbers[j]};
            if (text_starts_with(program, "bash") != (script.number == BASH_SCRIPT_DESCRIPTOR) ||
                open_file_identify(proc, script.number, &script.file) < 0 ||
                flags_allow_writing(open_file_flags(proc, script.number, &script.file)))
                continue;
            scripts->items = grow(scripts->items, scripts->count, sizeof script);
            scripts->items[scripts->count++] = script;
        }
    }
    scripts->listed = true;
}

/* Shells keep other files at 10 and 11 too, so there only what looks like a script counts. */
static pid_t shell_that_runs(struct target *target)
{
    struct running_scripts *scripts = &target->context->scripts;
    if (!scripts->listed)
        list_scripts(scripts);
    const char *extension = strrchr(target->at.walk.name, '.');
    for (size_t i = 0; i < scripts->count; i++) {
        const struct running_script *script = &scripts->items[i];
        if (node_same(&script->file, target_node(target)) &&
            (script->number == BASH_SCRIPT_DESCRIPTOR || begins_with(target, "#!") ||
             process_was_given(script->pid, target->at.walk.name) ||
             (extension != NULL && program_is_shell(extension + 1))))
            return script->pid;
    }
    return 0;
}

/* A shell reads its script as it goes, and would go on at the old offset in the new content. */
static bool check_not_running(struct target *target)
{
    const pid_t pid = target->request->append ? 0 : shell_that_runs(target);
    if (pid == 0)
        return true;
    AUTO_FREE char *who = process_label(pid);
    if (target->request->strategy == STRATEGY_INPLACE) {
        add_warning(target, WARNING_SCRIPT_RUNNING,
                    "%s is running this script, and may run a mix of old and new lines", who);
        return true;
    }
    error_set(&target->error, ERROR_IO, ETXTBSY,
              "cannot write it in place: %s is running this script, and would run a mix of old and "
              "new lines",
              who);
    error_hint(&target->error, "wait until it ends; --strategy=rename leaves it the old file, and "
                               "--strategy=inplace writes all the same");
    return false;
}

bool holders_check_in_place(struct update *update)
{
    struct target *target = &update->target;
    const struct plan *plan = &update->plan;
    const struct obstacles *obstacles = &plan->obstacles;
    if (!shuts_out(plan) || !(obstacles->mounted || obstacles->in_use))
        return check_not_running(target);
    error_set(
        &target->error, ERROR_IN_USE, 0,
        "refused: %s, so the new mode or owner would not keep its holder from the new content",
        reason_text(obstacles->mounted ? REASON_MOUNTED : REASON_IN_USE));
    error_hint(&target->error, "--strategy=rename leaves the holder the old file, and "
                               "--strategy=inplace lets it see the new");
    return false;
}
