"""Numbers from models: binding values, choosing a route and integrating."""
