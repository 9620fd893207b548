#!/bin/sh
cat > /app/order.sh <<'END'
#!/bin/sh
tr -d : < "$1" | awk '
  { for (i = 1; i <= NF; i++) { left[$i] = 1; if (i > 1) needs[$1, $i] = 1 } }
  END {
    while (1) {
      first = ""; waiting = 0
      for (name in left) {
        waiting = ready = 1
        for (other in left) if ((name, other) in needs) ready = 0
        if (ready && (first == "" || name < first)) first = name
      }
      if (first == "") exit waiting
      print first; delete left[first]
    }
  }'
END
