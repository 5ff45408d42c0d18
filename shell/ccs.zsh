# The ccs integration for zsh: eval "$(ccs init zsh)"

export CCS_SHELL=zsh

function __ccs_is_on_path {
  # With hash_cmds, zsh would read whole folders of PATH to fill its table of commands.
  setopt local_options no_hash_cmds
  whence -p "$1" >/dev/null
}

for __ccs_agent in ${(s: :)__ccs_agents}; do
  __ccs_set_up "$__ccs_agent" "${aliases[$__ccs_agent]-}"
done
unset __ccs_agent
__ccs_wrap_installed

typeset -ga precmd_functions preexec_functions
precmd_functions=(__ccs_wrap_installed ${precmd_functions:#__ccs_wrap_installed})
precmd_functions=(__ccs_refresh ${precmd_functions:#__ccs_refresh})
# Tools such as direnv and mise change PATH in their own prompt hooks, which may run after ours.
preexec_functions=(__ccs_wrap_installed ${preexec_functions:#__ccs_wrap_installed})
