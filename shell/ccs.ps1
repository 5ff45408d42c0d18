# The ccs integration for PowerShell: ccs init powershell | Out-String | Invoke-Expression
# `ccs init` defines __ccs_program, __ccs_marker_file and __ccs_agents.

$env:CCS_SHELL = 'powershell'
$global:__ccs_seen = ''

# Updates the variables from `ccs env`. This runs at every prompt, so it starts ccs only if the
# shell has such variables and something has changed.
function global:__ccs_refresh {
    $marker = ''
    if ([IO.File]::Exists($__ccs_marker_file)) {
        $marker = [IO.File]::ReadAllText($__ccs_marker_file)
    }
    $now = "$marker $env:CCS_TERMINAL $PWD"
    if ($env:CCS_EXPORTED -and $now -cne $__ccs_seen) {
        $status = Get-Variable LASTEXITCODE -Scope Global -ValueOnly -ErrorAction Ignore
        $code = & $__ccs_program env --refresh --shell powershell | Out-String
        if ($code) { Invoke-Expression $code }
        $global:LASTEXITCODE = $status
    }
    $global:__ccs_seen = $now
}

# PowerShell gives a function the argument a,b as a list. A program would get it as one word.
function global:__ccs_words($words) {
    , @($words | ForEach-Object { $_ -join ',' })
}

# With --terminal, ccs prints a script that starts with "# ccs", and this function evaluates it.
function global:ccs {
    $words = __ccs_words $args
    $startsProgram = $words.Count -gt 2 -and $words[0] -in 'run', 'exec'
    # PowerShell removes the first -- from the arguments of a function, so it is put back.
    if ($startsProgram -and $words[2] -ne '--') {
        $words = $words[0, 1] + '--' + $words[2..($words.Count - 1)]
    }
    if (-not $startsProgram -and $words -contains '--terminal') {
        $env:CCS_EVAL = 'powershell'
        try { $output = & $__ccs_program @words | Out-String } finally { Remove-Item Env:CCS_EVAL }
        if ($output.StartsWith('# ccs')) { Invoke-Expression $output } elseif ($output) { $output }
    }
    elseif ($MyInvocation.ExpectingInput) { $input | & $__ccs_program @words }
    else { & $__ccs_program @words }
    __ccs_refresh
    __ccs_wrap_installed
}

# This runs at every prompt. Get-Command would be much slower, because it lists each folder on PATH.
function global:__ccs_is_on_path($name) {
    $separator = [IO.Path]::PathSeparator
    $extensions = if ($separator -eq ';') { '.exe', '.cmd', '.bat' } else { '' }
    foreach ($folder in "$env:PATH".Replace('"', '').Split($separator)) {
        foreach ($extension in $extensions) {
            if ([IO.File]::Exists("$folder/$name$extension")) { return $true }
        }
    }
    $false
}

# An agent gets its wrapper only when it is on PATH. Otherwise Get-Command would find the wrapper,
# and scripts would think that the agent is installed. This starts no process.
# It avoids the *-Item cmdlets, because loading their module would slow every start.
function global:__ccs_wrap_installed {
    $items = $ExecutionContext.InvokeProvider.Item
    $missing = @()
    foreach ($agent in $__ccs_unwrapped) {
        if (-not (__ccs_is_on_path $agent)) { $missing += $agent; continue }
        # The user's own function is left alone.
        if ($items.Exists("Function:$agent")) { continue }
        $null = $items.Set("Function:global:$agent", {
            $words = @('launch', $MyInvocation.MyCommand.Name, '--') + (__ccs_words $args)
            if ($MyInvocation.ExpectingInput) { $input | & $__ccs_program @words }
            else { & $__ccs_program @words }
        })
    }
    $global:__ccs_unwrapped = $missing
}

$global:__ccs_unwrapped = $__ccs_agents -split ' '
__ccs_wrap_installed

if (-not $ExecutionContext.SessionState.PSVariable.Get('global:__ccs_prompt')) {
    $global:__ccs_prompt = $function:prompt
    function global:prompt {
        # The user's prompt runs first, while $? is still the result of their last command.
        & $__ccs_prompt
        __ccs_refresh
        __ccs_wrap_installed
    }
}
