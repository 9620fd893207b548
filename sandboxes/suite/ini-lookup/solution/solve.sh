#!/bin/sh
cat > /app/ini.sh <<'END'
#!/bin/sh
awk -v section="[$2]" -v key="$3" '
  function trim(text) { sub(/^[ \t]+/, "", text); sub(/[ \t]+$/, "", text); return text }
  /^\[/ { inside = trim($0) == section }
  inside && (at = index($0, "=")) && trim(substr($0, 1, at - 1)) == key {
    print trim(substr($0, at + 1)); found = 1; exit
  }
  END { exit !found }
' "$1"
END
