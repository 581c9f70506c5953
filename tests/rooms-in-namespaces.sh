#!/usr/bin/env bash
# Plays one scene with the real programs behind real NATs. The CI step runs it in new network, mount
# and process namespaces, so that nothing reaches the machine's network and nothing is left behind.
set -euo pipefail
programs=$1 scene=$2
PATH=$PATH:/usr/sbin:/sbin
(($$ == 1)) || { echo "run this through: .ci/run rooms" >&2 && exit 2; }

mount -t tmpfs scene /run
cd /run
server=198.51.100.1:7777
declare -A keyboard process

# home N MASQUERADE-FLAGS: a router on the internet, with the machines pcN and laptopN behind it.
home() {
    local router=router$1 machine address=1
    ip netns add "$router"
    ip link add "$router" master internet up type veth peer wan netns "$router"
    ip -n "$router" -batch - <<-END
		address add 198.51.100.1$1/24 dev wan
		link set wan up
		link add lan up type bridge
		address add 192.168.$1.1/24 dev lan
	END
    ip netns exec "$router" sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'
    ip netns exec "$router" nft -f - <<-END
		table ip home {
		    chain out { type nat hook postrouting priority srcnat; oifname wan masquerade $2; }
		    chain self { type filter hook input priority filter; iifname wan drop; }
		    chain in { type filter hook forward priority filter; iifname wan ct state != established drop; }
		}
	END
    for machine in "pc$1" "laptop$1"; do
        address=$((address + 1))
        ip netns add "$machine"
        ip -n "$router" link add "$machine" master lan up type veth peer eth netns "$machine"
        ip -n "$machine" -batch - <<-END
			address add 192.168.$1.$address/24 dev eth
			link set eth up
			route add default via 192.168.$1.1
		END
    done
}

fail() {
    echo "$scene: $1" >&2
    tail -n 30 ./*.log >&2
    exit 1
}

# sees NAME LINE: waits until NAME has printed that line.
sees() {
    local deadline=$((SECONDS + 60))
    until grep -qsxF -- "$2" "$1.log"; do
        ((SECONDS < deadline)) || fail "$1 never saw: $2"
        sleep 0.1
    done
}

types() {
    echo "$2" >&"${keyboard[$1]}"
}

# joins NAME MACHINE ID [FLAG]
joins() {
    local fd
    mkfifo "$1.in"
    exec {fd}<>"$1.in"
    keyboard[$1]=$fd
    ip netns exec "$2" "$programs/examples/lobby_chat" "$server" "$1" "${@:4}" <"$1.in" >"$1.log" 2>&1 &
    process[$1]=$!
    disown
    types "$1" pub
    sees "$1" "* $1 is member $3"
}

# chat MASQUERADE-FLAGS [CHAT-FLAG]: Ann, Bob and Cat meet from three homes.
chat() {
    for number in 1 2 3; do home "$number" "$1"; done
    "$programs/senet" serve --room --bind "$server" >server.log 2>&1 &
    process[server]=$!
    disown
    sees server "listening on $server"
    joins ann pc1 1 "${@:2}"
    types ann "/topic rust"
    joins bob pc2 2 "${@:2}"
    joins cat pc3 3 "${@:2}"
    sees cat "* room pub has 2 of 16"
    sees cat "* the topic is rust"
    types cat hello
    sees ann "cat: hello"
    sees bob "cat: hello"
}

survives_its_host() {
    kill -KILL "${process[ann]}"
    sees bob "* bob hosts, on rust"
    sees cat "* bob hosts, on rust"
    types cat "still here"
    sees bob "cat: still here"
}

ip link add internet up type bridge
ip link set lo up
ip address add "${server%:*}/24" dev internet

case $scene in
relay)
    chat ""
    survives_its_host
    ;;
cone)
    chat "" --mesh
    for pair in ann:bob ann:cat bob:ann bob:cat cat:ann cat:bob; do
        sees "${pair%:*}" "* direct link to ${pair#*:}"
    done
    # With the rendezvous gone, only punched holes can carry the rest.
    kill -KILL "${process[server]}"
    sees cat "* ann hosts, on rust"
    survives_its_host
    ;;
symmetric)
    chat fully-random --mesh
    survives_its_host
    ! grep "direct link" ./*.log || fail "these NATs should let no hole be punched"
    ;;
lan)
    for number in 1 2; do home "$number" ""; done
    ip netns exec pc1 "$programs/examples/lan_game" host "Ann's game" >host.log 2>&1 &
    sees host "member 1 joined"
    while :; do ip netns exec laptop1 "$programs/examples/lan_game" find; done >near.log 2>&1 &
    sees near "Ann's game at 192.168.1.2:7777 has 1 of 16"
    ip netns exec pc2 "$programs/examples/lan_game" find >far.log
    [[ ! -s far.log ]] || fail "a game was found in another home"
    ;;
*) fail "no such scene" ;;
esac
echo "rooms: $scene passed in $SECONDS s"
