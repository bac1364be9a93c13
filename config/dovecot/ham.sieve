require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables"];

# Throwing spam away is no rescue. Add any other name that your users' clients give to Trash.
if environment :matches "imap.mailbox" [
  "Junk*", "*Trash*", "*Deleted*", "*Papierkorb*", "*Corbeille*", "*Papelera*", "*Cestino*", "*Корзина*"
] {
  stop;
}
if environment :matches "imap.user" "*" {
  pipe :copy "learn" ["ham", "${1}"];
}
