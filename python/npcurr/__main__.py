from npcurr.cli import main

main()
