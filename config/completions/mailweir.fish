# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_mailweir_global_optspecs
    string join \n config= state= h/help V/version
end

function __fish_mailweir_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_mailweir_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_mailweir_using_subcommand
    set -l cmd (__fish_mailweir_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c mailweir -n "__fish_mailweir_needs_command" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_needs_command" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_needs_command" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_needs_command" -s V -l version -d 'Print version'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "demo" -d 'Show the whole loop on a throwaway Maildir of made-up mail'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "setup" -d 'Look at this machine or an IMAP account, write the configuration, and test the result'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "run" -d 'Run the daemon: watch Maildirs, file spam, learn from corrections, and serve mail servers'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "check" -d 'Score messages, and print a line for each'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "explain" -d 'Show the words and facts behind a message\'s score'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "learn" -d 'Teach messages as spam or ham, or withdraw their lessons'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "filter" -d 'Copy a message from standard input to standard output, with verdict headers'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "eval" -d 'Measure the filter or the folder sorter on labelled mail, without touching its state'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "search" -d 'Find mail by words, fields, dates and entities, or by its likeness to other mail'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "tune" -d 'Search kernels and their settings on labelled mail, and print the best for the configuration'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "train" -d 'Retrain from all lessons now'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "status" -d 'Say what the filter knows, what it lacks and what is wrong'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "report" -d 'Count the spam that was caught and missed and the mail that was wrongly junked, also beside another filter'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "doctor" -d 'Check the configuration, permissions, store, listeners and model, and say how to mend each'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "models" -d 'List the stored models, or roll back to one'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "undo" -d 'Move what mailweir filed in Junk or sorted into folders back to the Inbox'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "erase" -d 'Delete all that is stored of some mailboxes, and retrain without them'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "backup" -d 'Copy the store to a file, also while the daemon runs'
complete -c mailweir -n "__fish_mailweir_needs_command" -f -a "restore" -d 'Load a backup into the store, whether that is SQLite or PostgreSQL'
complete -c mailweir -n "__fish_mailweir_using_subcommand demo" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand demo" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand demo" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_using_subcommand setup" -l maildir -d 'A Maildir to watch, or a quoted pattern, in place of those that setup finds' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand setup" -l test-to -d 'Send a test spam to this local user or address, and see whether it is filed' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand setup" -l imap -d 'Set up this IMAP account, and not this machine. Without a terminal, the password is read from standard input' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand setup" -l host -d 'With --imap: the server, unless the address is at a large provider' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand setup" -l ca-file -d 'With --imap: the certificate to trust in place of the system\'s authorities' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand setup" -l token-command -d 'With --imap: a shell command that prints an OAuth 2 access token, in place of a password' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand setup" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand setup" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand setup" -l dry-run -d 'Show what was found and what would be changed, and change nothing'
complete -c mailweir -n "__fish_mailweir_using_subcommand setup" -l dns -d 'Verify senders in DNS'
complete -c mailweir -n "__fish_mailweir_using_subcommand setup" -l edit-postfix -d 'Add mailweir to the milters in Postfix\'s main.cf'
complete -c mailweir -n "__fish_mailweir_using_subcommand setup" -l trial -d 'Have the service learn and log, but change no mail [default: only in a first set-up beside another filter]'
complete -c mailweir -n "__fish_mailweir_using_subcommand setup" -l no-trial -d 'End a trial, or do without one'
complete -c mailweir -n "__fish_mailweir_using_subcommand setup" -l user-service -d 'With --imap: run mailweir as a systemd service of this user'
complete -c mailweir -n "__fish_mailweir_using_subcommand setup" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_using_subcommand run" -l maildir -d 'A Maildir to watch, or a quoted pattern such as \'/var/vmail/*/*/Maildir\'. Replaces those in the configuration' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand run" -l http -d 'Where to serve HTTP [default: 127.0.0.1:11380]' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand run" -l milter -d 'Where to serve the milter protocol, for Postfix' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand run" -l spamd -d 'Where to serve spamd\'s protocol, for spamc and Exim' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand run" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand run" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand run" -l dry-run -d 'Learn and log as usual, but move, tag and reject no message'
complete -c mailweir -n "__fish_mailweir_using_subcommand run" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_using_subcommand check" -l mailbox -d 'Score as for this mailbox, with what it alone has taught' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand check" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand check" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand check" -l json -d 'Print a JSON object for each message, with `path`, `score` and `spam`, and a `folder` for ham'
complete -c mailweir -n "__fish_mailweir_using_subcommand check" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_using_subcommand explain" -l mailbox -d 'Score as for this mailbox, with what it alone has taught' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand explain" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand explain" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand explain" -l json -d 'Print every reason, as JSON'
complete -c mailweir -n "__fish_mailweir_using_subcommand explain" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_using_subcommand learn" -l mailbox -d 'The mailbox whose opinion this is, by name or address [default: everyone\'s]' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand learn" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand learn" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand learn" -l spam -d 'The messages are spam'
complete -c mailweir -n "__fish_mailweir_using_subcommand learn" -l ham -d 'The messages are wanted'
complete -c mailweir -n "__fish_mailweir_using_subcommand learn" -l forget -d 'Withdraw the lessons on these messages'
complete -c mailweir -n "__fish_mailweir_using_subcommand learn" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_using_subcommand filter" -l mailbox -d 'The recipient, by name or address, whose own lessons then count' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand filter" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand filter" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand filter" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l ham -d 'Files, folders or mboxes of wanted mail, in place of an index' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l spam -d 'Files, folders or mboxes of spam, in place of an index' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l split -d 'Train on the first N messages and score the rest, in place of a replay' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l folds -d 'Cross-validate in K folds, in place of a replay' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l warm-up -d 'Teach the first N messages without counting them' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l learner -d 'What to measure in place of what the daemon serves. Two, as in svm,rvm, are compared by a paired t-test' -r -f -a "svm\t'The sorter\'s multi-class SVM'
rvm\t'The sorter\'s relevance vector machine'
fisher\t'An SVM with the Fisher kernel; on spam and ham, the filter itself'
linear\t'An SVM with the kernel x·y'
polynomial\t'An SVM with the kernel (γ x·y + offset)³'
rbf\t'An SVM with the kernel exp(−γ |x − y|²)'
sigmoid\t'An SVM with the kernel tanh(γ x·y + offset)'"
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l cost -d 'An SVM\'s C [default: the configuration\'s, or 1]' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l gamma -d 'A kernel\'s γ [default: 1 for mail, and one over the number of features for a LIBSVM file]' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l offset -d 'What the polynomial and sigmoid kernels add to the product [default: 0]' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l report -d 'Write one HTML page with the curves and the worst mistakes, or with the confusion matrix' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l export -d 'Only write the vectors as a LIBSVM file, and print each class\'s number. With --split, the weights are fitted to the first N messages and their classes; without, to no classes' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l train -d 'If INDEX holds `TOKEN<tab>TAG` lines: train both taggers of names on these files, and compare them on it' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l save -d 'Write the better of the two taggers to this file, to be built in' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l by-folder -d 'Take a Maildir\'s folders for the classes, and leave out its spam'
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l mistakes-only -d 'After the warm-up teach only mistakes, as real users do'
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l compare -d 'On spam and ham, also run one component, the textbook\'s kernel and TF-IDF; on folders, both SVM and RVM'
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -l json -d 'Print JSON'
complete -c mailweir -n "__fish_mailweir_using_subcommand eval" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c mailweir -n "__fish_mailweir_using_subcommand search" -l limit -d 'List this many messages' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand search" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand search" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand search" -l json -d 'Print JSON'
complete -c mailweir -n "__fish_mailweir_using_subcommand search" -l rebuild -d 'Build the index anew'
complete -c mailweir -n "__fish_mailweir_using_subcommand search" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_using_subcommand tune" -l ham -d 'Files, folders or mboxes of wanted mail, in place of an index' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand tune" -l spam -d 'Files, folders or mboxes of spam, in place of an index' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand tune" -l folds -d 'Cross-validate in K folds' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand tune" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand tune" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand tune" -l by-folder -d 'Take a Maildir\'s folders for the classes, and leave out its spam'
complete -c mailweir -n "__fish_mailweir_using_subcommand tune" -l json -d 'Print JSON'
complete -c mailweir -n "__fish_mailweir_using_subcommand tune" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_using_subcommand train" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand train" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand train" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_using_subcommand status" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand status" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand status" -l json -d 'Print JSON'
complete -c mailweir -n "__fish_mailweir_using_subcommand status" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_using_subcommand report" -l since -d 'How far back to go, such as 12h or 7d' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand report" -l html -d 'Also write one HTML page, which names no mailbox and no message' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand report" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand report" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand report" -l json -d 'Print JSON'
complete -c mailweir -n "__fish_mailweir_using_subcommand report" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_using_subcommand doctor" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand doctor" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand doctor" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_using_subcommand models" -l rollback -d 'Make this model the live one, and stop retraining until --release' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand models" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand models" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand models" -l release -d 'End a rollback, and retrain'
complete -c mailweir -n "__fish_mailweir_using_subcommand models" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_using_subcommand undo" -l since -d 'How far back to go, such as 30m, 6h or 2d' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand undo" -l mailbox -d 'Only in this mailbox' -r
complete -c mailweir -n "__fish_mailweir_using_subcommand undo" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand undo" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand undo" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_using_subcommand erase" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand erase" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand erase" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_using_subcommand backup" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand backup" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand backup" -s h -l help -d 'Print help'
complete -c mailweir -n "__fish_mailweir_using_subcommand restore" -l config -d 'The configuration file [default: ~/.config/mailweir/mailweir.toml or else /etc/mailweir/mailweir.toml, if it exists]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand restore" -l state -d 'The folder for the store and the model [default: the system service\'s, or else your own]' -r -F
complete -c mailweir -n "__fish_mailweir_using_subcommand restore" -l replace -d 'Discard what the store holds now'
complete -c mailweir -n "__fish_mailweir_using_subcommand restore" -s h -l help -d 'Print help'
