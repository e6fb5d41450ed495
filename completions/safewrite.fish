# Completion of safewrite for fish.

function __safewrite_checks
    set -l words (commandline -opc)
    test "$words[2]" = checkperm
end

# Prints the -- that follows the targets, and the words of the command. Fails if there is none.
function __safewrite_command
    __safewrite_checks; and return 1
    set -l valued if-match max-size input-sha256 validate verify mode owner backup-file \
        symlinks special beneath strategy lock-timeout \
        from block marker targets-from jobs min-size on-rollback root link exclude \
        section before after
    set -l words (commandline -opc)
    set -l has_target false
    set -l options_ended false
    while set -e words[1]; and set -q words[1]
        if test "$words[1]" = --
            $has_target; and string escape -- $words; and return
            set options_ended true
        else if $options_ended; or not string match -qr -- '^-.' $words[1]
            set has_target true
        else
            test "$words[1]" = --and; and set has_target false
            string match -qr -- '^--targets-from(=|$)' $words[1]; and set has_target true
            if contains -- $words[1] --$valued; or string match -qr -- '^-[aCLnpbfvq0]*[mowj]$' $words[1]
                set -e words[1]
            end
        end
    end
    return 1
end

function __safewrite_complete_command
    set -l words (__safewrite_command)
    set -e words[1]
    complete -C (string join ' ' -- $words (commandline -ct) | string collect --allow-empty)
end

function __safewrite_owners
    set -l value (commandline -ct | string replace -r -- '^(--[a-z]+=|-[a-zA-Z0]*?[ou])' '')
    if set -l user (string match -r -- '^.*:' $value)
        printf '%s\n' $user(__fish_complete_groups)
    else
        __fish_complete_users
    end
end

# Continues a list with commas by the words of a function. In fish 4, __fish_complete_list takes the
# option's name for a part of the list.
function __safewrite_list
    set -l earlier (commandline -ct | string replace -r -- '^--[a-z-]+=' '' | string match -r -- '^.*,')
    printf '%s\n' "$earlier"($argv)
end

function __safewrite_needs
    string join \n read write append exec create delete save sqlite connect run mkdir chmod
end

function __safewrite_tree_types
    string join \n file directory fifo socket device
end

complete -c safewrite -n 'test (count (commandline -opc)) = 1' -a checkperm -d 'Check permissions'
complete -c safewrite -n '__safewrite_command >/dev/null' -f -a '(__safewrite_complete_command)'
complete -c safewrite -s h -l help -d 'Show the help'
complete -c safewrite -s V -l version -d 'Show the version'
complete -c safewrite -l json -d 'Report as JSON'

set -l write -c safewrite -n 'not __safewrite_checks'
complete $write -l from -r -d 'Read this file, or everything under this directory'
complete $write -l exec -d 'Write the output of a command, if it succeeds'
complete $write -l filter -d 'Pass each target through a command, under the lock'
complete $write -l batch -d 'Read several paths and their changes, as JSON'
complete $write -l remove -d 'Remove the target'
complete $write -l link -r -d 'Make the target a symbolic link to this'
complete $write -l delete -d 'Remove what the target has and the source lacks'
complete $write -l exclude -x -d 'Neither copy nor remove what matches'
complete $write -s L -l dereference -d 'Copy what links lead to'
complete $write -s a -l append -d 'Add to the end, all or nothing'
complete $write -l line -d 'Add one line once, or replace the one that matches'
complete $write -l block -x -d 'Add or replace the block of this name'
complete $write -l marker -x -d 'The lines around a block'
complete $write -l section -x -d 'Edit under this header; if empty, before any header'
complete $write -l before -x -d 'Add before the first line that matches'
complete $write -l after -x -d 'Add after the last line that matches'
complete $write -l and -d 'Begin another target, with options of its own'
complete $write -l targets-from -r -d 'Read the targets from a file'
complete $write -s 0 -l null -d 'Those targets end in NUL'
complete $write -s j -l jobs -x -d 'Run this many commands or validators at once'
complete $write -l keep-going -d 'Leave out a file that fails, and write the rest'
complete $write -l recover -f -a 'force discard' -d 'Only deal with an interrupted write'
complete $write -s C -l if-changed -d 'Leave an identical file alone'
complete $write -l if-missing -d 'Leave an existing file alone'
complete $write -s n -l no-clobber -d 'Fail if it exists'
complete $write -l must-exist -d 'Fail if it does not exist'
complete $write -l if-match -x -d 'Fail unless it has this SHA-256'
complete $write -l allow-empty -d 'Accept empty input, or one newline'
complete $write -l no-pipefail -d 'Accept input from a program that fails'
complete $write -l min-size -x -d 'Refuse a smaller result'
complete $write -l max-size -x -d 'Refuse more input than this'
complete $write -l input-sha256 -x -d 'Refuse input that lacks this SHA-256'
complete $write -l must-change -d 'Fail if the result is what was there'
complete $write -l validate -x -a '(__fish_complete_command)' -d 'Script to pass before the write'
complete $write -l verify -x -a '(__fish_complete_command)' -d 'Script to pass after the write'
complete $write -l on-rollback -x -a '(__fish_complete_command)' -d 'Script to run after a rollback'
complete $write -s m -l mode -x -d 'Set the mode'
complete $write -s o -l owner -x -a '(__safewrite_owners)' -d 'Set the owner'
complete $write -s p -l parents -d 'Make missing directories'
complete $write -s b -l backup -d 'Keep the old content as TARGET~'
complete $write -l backup-file -r -d 'Keep the old content under this name'
complete $write -s f -l force -d 'Replace a file that you may not write'
complete $write -l symlinks -x -a 'safe follow refuse replace' -d 'What to do with symbolic links'
complete $write -l special -x -a 'refuse replace write' -d 'What to do with FIFOs and devices'
complete $write -l beneath -x -a '(__fish_complete_directories)' -d 'Stay under this directory'
complete $write -l root -x -a '(__fish_complete_directories)' -d 'Take this directory for /'
complete $write -l strategy -x -a 'auto atomic inplace rename' -d 'How to write'
complete $write -s w -l lock-timeout -x -d 'Seconds to wait for the lock'
complete $write -l no-lock -d 'Do not lock'
complete $write -l no-sync -d 'Do not sync'
complete $write -l dry-run -d 'Say what would happen, and change nothing'
complete $write -l diff -d 'Print the change as a unified diff'
complete $write -l exit-code -d 'Exit 7 if anything changed'
complete $write -s v -l verbose -d 'Explain each decision'
complete $write -s q -l quiet -d 'Hide warnings and progress'
complete $write -l progress -d 'Show bytes read and the rate, or files done'

set -l check -c safewrite -n __safewrite_checks
complete $check -l need -x -a '(__safewrite_list __safewrite_needs)' -d 'The user must be able to'
complete $check -l deny -x -a '(__safewrite_list __safewrite_needs)' -d 'The user must be unable to'
complete $check -s u -l user -x -a '(__safewrite_owners)' -d 'Whom to ask about'
complete $check -l groups -x -a '(__safewrite_list __fish_complete_groups)' -d 'Supplementary groups'
complete $check -l all-but -x -a '(__safewrite_list __fish_complete_users)' -d 'Deny it to all but root and these'
complete $check -l root -x -a '(__fish_complete_directories)' -d 'Judge an unpacked image from inside'
complete $check -l pid -x -a '(__fish_complete_pids)' -d 'Ask about a running process'
complete $check -l type -x -a 'file directory symlink fifo socket device' -d 'Assert the type'
complete $check -l owner -x -a '(__safewrite_owners)' -d 'Assert the owner'
complete $check -l mode -x -d 'Assert the exact mode'
complete $check -l max-mode -x -d 'Assert no bit beyond these'
complete $check -l min-mode -x -d 'Assert all of these bits'
complete $check -l secure -d 'Assert that only trusted users can change it'
complete $check -l known-owner -d 'Assert that its uid and gid are in the user database'
complete $check -l sticky -d 'Assert that a directory that all can write is sticky'
complete $check -l no-capabilities -d 'Assert that it has no file capabilities'
complete $check -l absent -d 'Assert that nothing has this name'
complete $check -l require-match -d 'To select nothing is an error'
complete $check -l label -x -d 'Name the rule in every format'
complete $check -l optional -d 'A missing path is ok'
complete $check -s R -l recursive -d 'Also check all that lies below'
complete $check -l one-file-system -d 'Enter no other file system'
complete $check -l include -x -d 'Check only what matches'
complete $check -l exclude -x -d 'Neither check nor enter what matches'
complete $check -l only-type -x -a '(__safewrite_list __safewrite_tree_types)' -d 'Check only these types'
complete $check -l all -d 'List what is ok too'
complete $check -l paths-from -r -d 'Read paths from a file'
complete $check -s 0 -l null -d 'Those paths end in NUL'
complete $check -l policy -r -d 'Read checks from a file'
complete $check -l format -x -a 'json jsonl text github junit sh' -d 'Choose the output'
complete $check -l report -x -a 'json: jsonl: text: github: junit: sh:' -d 'Also write this format to a file'
complete $check -s q -l quiet -d 'In text, leave out what is ok'
complete $check -l strict -d 'Warnings fail too'
