"""Plans a randomised trial from stated assumptions, before there are any logs."""
