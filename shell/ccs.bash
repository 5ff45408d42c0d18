# shellcheck shell=bash disable=SC2154 # `ccs init` defines __ccs_agents.
# The ccs integration for bash: eval "$(ccs init bash)"

export CCS_SHELL=bash

function __ccs_is_on_path {
  type -P "$1" >/dev/null
}

IFS=' ' eval '__ccs_commands=($__ccs_agents)'
for __ccs_agent in "${__ccs_commands[@]}"; do
  __ccs_alias=
  # bash 3, which macOS has, has no table of aliases.
  if ((BASH_VERSINFO[0] > 3)); then __ccs_alias=${BASH_ALIASES[$__ccs_agent]-}; fi
  __ccs_set_up "$__ccs_agent" "$__ccs_alias"
done
unset __ccs_commands __ccs_agent __ccs_alias
__ccs_wrap_installed

case ";${PROMPT_COMMAND-};" in
  *";__ccs_refresh;"* | *";__ccs_refresh"$'\n'*) ;;
  *) PROMPT_COMMAND="__ccs_refresh${PROMPT_COMMAND:+;$PROMPT_COMMAND}" ;;
esac

# This hook goes last, because tools such as direnv and mise change PATH in their own hooks.
if [[ ${PROMPT_COMMAND[*]} != *__ccs_wrap_installed* ]]; then
  # Since bash 5.1, PROMPT_COMMAND can be an array.
  if [ -n "${PROMPT_COMMAND[1]+set}" ]; then
    PROMPT_COMMAND+=(__ccs_wrap_installed)
  else
    # shellcheck disable=SC2179 # Here it is a single string.
    PROMPT_COMMAND+=$'\n__ccs_wrap_installed'
  fi
fi
