# The ccs integration for fish: ccs init fish | source
# `ccs init` defines __ccs_program, __ccs_marker_file and __ccs_agents.

set -gx CCS_SHELL fish

# Updates the variables from `ccs env`. This runs at every prompt, so it starts ccs only if the
# shell has such variables and something has changed.
function __ccs_refresh --on-event fish_prompt
    set -l marker
    test -r $__ccs_marker_file; and read marker <$__ccs_marker_file
    set -l now "$marker $CCS_TERMINAL $PWD"
    if test -n "$CCS_EXPORTED"; and test "$now" != "$__ccs_seen"
        $__ccs_program env --refresh --shell fish | source
    end
    set -g __ccs_seen $now
end

# With --terminal, ccs prints a script that starts with "# ccs", and this function evaluates it.
function ccs
    set -l output
    # A --terminal after -- belongs to the other program.
    if contains -- --terminal $argv; and not contains -- -- $argv
        set output (CCS_EVAL=fish $__ccs_program $argv)
    else
        $__ccs_program $argv
    end
    set -l result $status
    if test "$output[1]" = '# ccs'
        string join \n -- $output | source
    else if set -q output[1]
        string join \n -- $output
    end
    __ccs_refresh
    __ccs_wrap_installed
    return $result
end

# Starts the agent $argv[1] on the profile that applies here.
function __ccs_launch
    $__ccs_program launch $argv[1] -- $argv[2..]
end

# Keeps the user's own alias or function, but makes its call of the agent go through ccs.
function __ccs_rewrite_function --argument-names agent
    # The word must end here, so that `command claude-monitor` is left alone.
    set -l call "^(\s*)(?:command ($agent)|(\S*/$agent))(?=[\s;]|\$)"
    functions $agent | string replace -r $call '$1__ccs_launch $2$3' | source
end

# An agent gets its wrapper only when it is on PATH. Otherwise `type` would find the wrapper, and
# scripts would think that the agent is installed. This starts no process.
# It also runs before each command, because tools such as direnv change PATH in their prompt hooks.
function __ccs_wrap_installed --on-event fish_prompt --on-event fish_preexec
    set -l missing
    for agent in $__ccs_unwrapped
        if not command -q $agent
            set -a missing $agent
        else if not functions -q $agent
            echo "function $agent; __ccs_launch $agent \$argv; end" | source
        end
    end
    set -g __ccs_unwrapped $missing
end

set -g __ccs_unwrapped
for __ccs_agent in (string split ' ' $__ccs_agents)
    if functions -q $__ccs_agent
        __ccs_rewrite_function $__ccs_agent
    else
        set -a __ccs_unwrapped $__ccs_agent
    end
end
set -e __ccs_agent
__ccs_wrap_installed
