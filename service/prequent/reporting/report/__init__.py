"""The periodic report: what it holds, what it finds, and its forms as a page and as text."""
