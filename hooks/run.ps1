# The plugin's way to `tasksync hook` on Windows without Git Bash. It does what `run` does.
if (Get-Command tasksync -ErrorAction Ignore) {
    $env:PYTHONPATH = ''
    tasksync hook --via=plugin @args
    exit 0
}

if ([Console]::In.ReadToEnd() -notmatch '"hook_event_name": *"SessionStart"') { exit 0 }
$config = if ($env:CLAUDE_CONFIG_DIR) { $env:CLAUDE_CONFIG_DIR } else { "$HOME/.claude" }
if ((Get-Content -LiteralPath "$config/settings.json" -ErrorAction Ignore) -match '--via=user') { exit 0 }
if (-not (New-Item -ItemType Directory "$config/tasksync-plugin-told" -ErrorAction Ignore)) { exit 0 }
$remedy = "uv tool install `"$(Split-Path $PSScriptRoot)`""
@{ systemMessage = "tasksync: the plugin needs the tasksync command, which is not on PATH. Get it with: $remedy" } | ConvertTo-Json -Compress
