skills:
  read_file: {enabled: true, version: "1.0.0", allowlist: [default_agent]}
  analyze_text: {enabled: true, version: "1.0.0", allowlist: [default_agent]}
  fetch_page_title: {enabled: true, version: "1.0.0", allowlist: [default_agent]}
