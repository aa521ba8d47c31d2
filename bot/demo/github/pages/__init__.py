"""What a browser sees. There are no passwords: each form asks who is acting."""
