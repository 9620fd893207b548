#!/bin/sh
cat > /app/totals.sh <<'END'
#!/bin/sh
tr -d '\r' < "$1" | awk -F, '
  NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i; next }
  { total[$column["customer"]] += $column["amount"] }
  END { for (name in total) printf "%s,%.2f\n", name, total[name] }
' | sort -t, -k1,1
END
