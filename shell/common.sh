# shellcheck shell=bash disable=SC2154
# The part of the ccs integration that bash and zsh share.
# `ccs init` defines __ccs_program, __ccs_marker_file and __ccs_agents.

# Updates the variables from `ccs env`. This runs at every prompt, so it starts ccs only if the
# shell has such variables and something has changed.
function __ccs_refresh {
  local __ccs_status=$? __ccs_marker='' __ccs_now
  if [ -r "$__ccs_marker_file" ]; then read -r __ccs_marker <"$__ccs_marker_file" || :; fi
  __ccs_now="$__ccs_marker ${CCS_TERMINAL-} $PWD"
  if [ -n "${CCS_EXPORTED-}" ] && [ "$__ccs_now" != "${__ccs_seen-}" ]; then
    eval "$("$__ccs_program" env --refresh --shell "$CCS_SHELL")"
  fi
  __ccs_seen=$__ccs_now
  return "$__ccs_status"
}

# With --terminal, ccs prints a script that starts with "# ccs", and this function evaluates it.
function ccs {
  local __ccs_status=0 __ccs_output='' IFS=' '
  case " $* " in
    # A --terminal after -- belongs to the other program.
    *" run "*" -- "* | *" exec "*" -- "*) "$__ccs_program" "$@" || __ccs_status=$? ;;
    *" --terminal "*)
      __ccs_output=$(CCS_EVAL=$CCS_SHELL "$__ccs_program" "$@") || __ccs_status=$?
      ;;
    *) "$__ccs_program" "$@" || __ccs_status=$? ;;
  esac
  case $__ccs_output in
    "# ccs"*) eval "$__ccs_output" ;;
    ?*) printf '%s\n' "$__ccs_output" ;;
  esac
  __ccs_refresh
  __ccs_wrap_installed
  return "$__ccs_status"
}

# Starts the agent $1 on the profile that applies here.
function __ccs_launch {
  local __ccs_command=$1
  shift
  "$__ccs_program" launch "$__ccs_command" -- "$@"
}

function __ccs_define_wrapper {
  eval "function $1 { __ccs_launch $1 \"\$@\"; }"
}

# Keeps the user's own function $1, but makes each `command $1` in it go through ccs.
function __ccs_rewrite_function {
  local __ccs_call="command $1" __ccs_old __ccs_new='' __ccs_rest
  # These must be around the call, so that `command claude-monitor` is left alone.
  local __ccs_before='[^[:alnum:]_./-]$' __ccs_after='^[[:space:];&|<>)`]'
  # In zsh, =~ sets these variables.
  # shellcheck disable=SC2034
  local MATCH MBEGIN MEND
  __ccs_old=$(typeset -f "$1")
  __ccs_rest=$__ccs_old
  while [[ $__ccs_rest == *"$__ccs_call"* ]]; do
    __ccs_new+=${__ccs_rest%%"$__ccs_call"*}
    __ccs_rest=${__ccs_rest#*"$__ccs_call"}
    if [[ $__ccs_new =~ $__ccs_before && $__ccs_rest =~ $__ccs_after ]]; then
      __ccs_new+="__ccs_launch $1"
    else
      __ccs_new+=$__ccs_call
    fi
  done
  __ccs_new+=$__ccs_rest
  if [ "$__ccs_new" != "$__ccs_old" ]; then eval "function $__ccs_new"; fi
}

# An alias that names the agent $1 by its path, or with `command`, would skip the wrapper.
# $2 is the text of the alias.
# shellcheck disable=SC2139 # The alias is meant to be built now.
function __ccs_rewrite_alias {
  case $2 in
    "command $1" | "command $1 "*) alias "$1=__ccs_launch ${2#command }" ;;
  esac
  case ${2%% *} in
    *=*) ;; # The first word sets a variable.
    */"$1") alias "$1=__ccs_launch $2" ;;
  esac
}

# Sets up the agent $1. $2 is the text of the user's alias for it, if there is one.
function __ccs_set_up {
  if typeset -f "$1" >/dev/null; then
    __ccs_rewrite_function "$1"
  elif [ -n "$2" ]; then
    __ccs_define_wrapper "$1"
  else
    __ccs_unwrapped+=("$1")
  fi
  __ccs_rewrite_alias "$1" "$2"
}

# An agent gets its wrapper only when it is on PATH. Otherwise `command -v` would find the wrapper,
# and scripts would think that the agent is installed. This starts no process.
function __ccs_wrap_installed {
  local __ccs_status=$? __ccs_agent __ccs_missing
  __ccs_missing=()
  # With `set -u`, an old bash treats an empty array as an error.
  for __ccs_agent in ${__ccs_unwrapped[@]+"${__ccs_unwrapped[@]}"}; do
    if ! __ccs_is_on_path "$__ccs_agent"; then
      __ccs_missing+=("$__ccs_agent")
    elif ! typeset -f "$__ccs_agent" >/dev/null; then
      __ccs_define_wrapper "$__ccs_agent"
    fi
  done
  __ccs_unwrapped=(${__ccs_missing[@]+"${__ccs_missing[@]}"})
  return "$__ccs_status"
}

__ccs_unwrapped=()
