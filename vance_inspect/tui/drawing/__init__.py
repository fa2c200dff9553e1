"""Events as Rich renderables. Styles are roles, which `themes` turns into colours."""
