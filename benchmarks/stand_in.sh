#!/bin/sh
# The least that passes for Claude Code. Builtins only, so a call is one process.
case "$*" in
--version) echo "2.1.358 (Claude Code)"; exit ;;
*"auth status"*)
    echo '{"loggedIn":true,"authMethod":"claude.ai","apiProvider":"firstParty","subscriptionType":"max"}'
    exit ;;
esac
while IFS= read -r _; do :; done
echo '{"type":"system","subtype":"init","tools":[],"apiKeySource":"none","model":"stand-in"}'
echo '{"type":"assistant","message":{"id":"1","model":"stand-in","content":[{"type":"text","text":"PONG"}]}}'
echo '{"type":"result","subtype":"success","is_error":false,"stop_reason":"end_turn","result":"PONG","usage":{"input_tokens":3,"output_tokens":1}}'
