#!/bin/sh
cat > /app/slug.sh <<'END'
#!/bin/sh
awk '{
  slug = tolower($0)
  gsub(/[^a-z0-9]+/, "-", slug); sub(/^-/, "", slug); sub(/-$/, "", slug)
  if (++seen[slug] > 1) slug = slug "-" seen[slug]
  print slug
}'
END
