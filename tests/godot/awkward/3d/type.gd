extends "../type.gd"
